// scripts/install-test builds this as a module of its own.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/peer/peer"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := peer.Dial(ctx, "")
	if err != nil {
		return err
	}
	defer client.Close()
	hold, err := client.Lock(ctx, "printer")
	if err != nil {
		return err
	}
	defer hold.Release()
	fmt.Println("locked", hold.Name(), "with token", hold.Fence())

	listing, err := client.Locks(ctx, "printer")
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(listing)
}
