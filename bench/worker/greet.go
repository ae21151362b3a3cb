package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// greet sends a request over TCP, as often as it takes a starting server to
// give an answer that contains want.
func greet(ctx context.Context, address, request, want string) (answer string, err error) {
	err = retry(ctx, func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := conn.SetDeadline(time.Now().Add(2 * time.Second)); err != nil {
			return err
		}
		if _, err := io.WriteString(conn, request); err != nil {
			return err
		}
		text, _ := io.ReadAll(conn) // a reset may follow a whole answer
		if answer = string(text); !strings.Contains(answer, want) {
			return fmt.Errorf("%s is not ready: %q", address, answer)
		}
		return nil
	})
	return answer, err
}
