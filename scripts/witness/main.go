// Witness is the command that scripts/compose-test runs under a lock, in an
// image that has no shell.
//
//	witness DIR DURATION
//
// It adds 1 to a counter in DIR that nothing else protects, prints the count,
// its token and "alone" or "overlapping", and stays for the duration. It ignores
// SIGTERM, and keeps a file lock by which later runs see that it is alive.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

func main() {
	signal.Ignore(syscall.SIGTERM)
	if len(os.Args) != 3 {
		log.Fatal("usage: witness DIR DURATION")
	}
	if err := run(filepath.Join(os.Args[1], os.Getenv("PEER_LOCK")), os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(path, duration string) error {
	stay, err := time.ParseDuration(duration)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	company := "alone"
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		company = "overlapping"
	}
	var count int
	if _, err := fmt.Fscan(f, &count); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if _, err := f.WriteAt(fmt.Appendln(nil, count+1), 0); err != nil {
		return err
	}
	fmt.Println(count+1, os.Getenv("PEER_FENCE"), company)
	time.Sleep(stay)
	return nil
}
