package peer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/peer/peer"
)

// openAlone starts a cluster of one that touches only loopback.
func openAlone(ctx context.Context) (client *peer.Client, socket string, stop func()) {
	dir, err := os.MkdirTemp("", "peer")
	if err != nil {
		log.Fatal(err)
	}
	socket = filepath.Join(dir, "socket")
	client, err = peer.Open(ctx, peer.Config{
		Key: peer.NewKey(), Expect: 1, Name: "example", DataDir: dir + "/data", Socket: socket,
		Interface: "127.0.0.1/32", NoMulticast: true, Lease: 5 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	return client, socket, func() {
		_ = client.Close()
		_ = os.RemoveAll(dir)
	}
}

func ExampleDial() {
	ctx := context.Background()
	_, socket, stop := openAlone(ctx) // in place of `peer up`
	defer stop()

	client, err := peer.Dial(ctx, socket) // "" finds this machine's peer
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	hold, err := client.Lock(ctx, "printer")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer hold.Release() //nolint:errcheck // the context tells of a loss

	// Do the work under hold.Context(), and give the resource hold.Fence().
	fmt.Println(hold.Name(), hold.Context().Err(), hold.Fence() > 0)

	_, err = client.TryLock(ctx, "printer")
	fmt.Println(errors.Is(err, peer.ErrBusy))
	// Output:
	// printer <nil> true
	// true
}

func ExampleOpen() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "peer")
	defer os.RemoveAll(dir)

	client, err := peer.Open(ctx, peer.Config{
		Key:     peer.NewKey(), // on a real LAN, peer.ParseKey of the shared file
		Expect:  1,
		Name:    "alpha",
		DataDir: dir,
		// Without these two, the peer finds the others on the LAN.
		Interface: "127.0.0.1/32", NoMulticast: true,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	status, err := client.WaitReady(ctx)
	fmt.Println(status.Coordinator, err)
	// Output: alpha <nil>
}

func ExampleClient_Campaign() {
	ctx := context.Background()
	client, _, stop := openAlone(ctx)
	defer stop()

	lead, err := client.Campaign(ctx, "scheduler", peer.Value("10.0.0.5:8080"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer lead.Release() //nolint:errcheck // the context tells of a loss

	// Lead until lead.Context() ends. Any machine can ask who does.
	leader, err := client.Leader(ctx, "scheduler")
	fmt.Println(leader.Machine, leader.Value, err)
	// Output: example 10.0.0.5:8080 <nil>
}

func ExampleClient_AcquireAny() {
	ctx := context.Background()
	client, _, stop := openAlone(ctx)
	defer stop()

	booking, err := client.AcquireAny(ctx, []string{"board-1"}, peer.For(4*time.Hour), peer.Note("soak test"))
	if err != nil {
		fmt.Println(err)
		return
	}
	// The booking stays even if this process exits.
	fmt.Println(booking.Name, client.ReleaseBooking(ctx, booking.Name, booking.Fence))
	// Output: board-1 <nil>
}
