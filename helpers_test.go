package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait. Nothing should come near it.
const patience = 30 * time.Second

// steadyLease is long enough that a busy machine does not lose it.
const steadyLease = 3 * time.Second

func timely(tb testing.TB) context.Context {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	tb.Cleanup(cancel)
	return ctx
}

// must is used as must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(tb testing.TB, err error, targets ...error) {
	tb.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			tb.Fatalf("got %v; want an error that matches %q", err, target)
		}
	}
}

func eventually(tb testing.TB, what string, ok func() bool) {
	tb.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			tb.Fatalf("never happened: %s", what)
		}
	}
}

func receive[T any](tb testing.TB, from <-chan T) T {
	tb.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		tb.Fatal("nothing arrived")
		panic("unreachable")
	}
}

// ended waits for a hold's context to end, and returns the cause.
func ended(tb testing.TB, h *Hold) error {
	tb.Helper()
	receive(tb, h.Context().Done())
	return context.Cause(h.Context())
}

// pending is a call that waits on another goroutine.
type pending chan func() (*Hold, error)

func inBackground(call func() (*Hold, error)) pending {
	p := make(pending, 1)
	go func() {
		h, err := call()
		p <- func() (*Hold, error) { return h, err }
	}()
	return p
}

func (p pending) result(tb testing.TB) (*Hold, error) {
	tb.Helper()
	return receive(tb, p)()
}

func (p pending) stillWaits(tb testing.TB) {
	tb.Helper()
	select {
	case result := <-p:
		tb.Fatalf("the call returned too soon, with %v", errorOf(result()))
	case <-time.After(100 * time.Millisecond):
	}
}

// shortDir leaves room in a socket's path, which a test's own directory need not.
func shortDir(tb testing.TB) string {
	tb.Helper()
	dir := must(os.MkdirTemp("", "peer"))(tb) //nolint:usetesting // see above
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// machine is a real peer, confined to loopback.
type machine struct {
	*Client
	config Config
}

func loopbackConfig(tb testing.TB, key Key, name string, expect int) Config {
	tb.Helper()
	// Test binaries run side by side, so none may count on the default port.
	probe := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(tb)
	defer probe.Close()
	dir := shortDir(tb)
	return Config{
		Key: key, Expect: expect, Name: name, Lease: steadyLease,
		DataDir: filepath.Join(dir, "data"), Socket: filepath.Join(dir, "socket"),
		Interface: "127.0.0.1/32", NoMulticast: true, Port: uint16(probe.Addr().(*net.TCPAddr).Port),
	}
}

func start(tb testing.TB, config Config) *machine {
	tb.Helper()
	client := must(Open(timely(tb), config))(tb)
	tb.Cleanup(func() { check(tb, client.Close()) })
	return &machine{client, config}
}

func (m *machine) address() string { return fmt.Sprintf("127.0.0.1:%d", m.config.Port) }

func startCluster(tb testing.TB, size int, changes ...func(*Config)) []*machine {
	tb.Helper()
	key := NewKey()
	var machines []*machine
	for i := range size {
		config := loopbackConfig(tb, key, fmt.Sprintf("m%d", i), size)
		config.Rank = Rank(i)
		for _, m := range machines {
			config.Join = append(config.Join, m.address())
		}
		for _, change := range changes {
			change(&config)
		}
		machines = append(machines, start(tb, config))
	}
	for _, m := range machines {
		eventually(tb, "the whole cluster is ready", func() bool {
			status := must(m.Status(timely(tb)))(tb)
			return status.Ready && len(status.Members) == size
		})
	}
	return machines
}

func dial(tb testing.TB, socket string) *Client {
	tb.Helper()
	client := must(Dial(timely(tb), socket))(tb)
	tb.Cleanup(func() { check(tb, client.Close()) })
	return client
}

// ways are the two kinds of client that a machine has.
var ways = []struct {
	name    string
	connect func(testing.TB, *machine) *Client
}{
	{"Open", func(_ testing.TB, m *machine) *Client { return m.Client }},
	{"Dial", func(tb testing.TB, m *machine) *Client { tb.Helper(); return dial(tb, m.config.Socket) }},
}

// eachWay runs a test on a new cluster for each kind of client, with one client for each machine.
func eachWay(t *testing.T, size int, test func(t *testing.T, ctx context.Context, clients []*Client)) {
	t.Helper()
	t.Parallel()
	for _, way := range ways {
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			var clients []*Client
			for _, m := range startCluster(t, size) {
				clients = append(clients, way.connect(t, m))
			}
			test(t, timely(t), clients)
		})
	}
}

// parties counts the holders and waiters of a name or election.
func parties(tb testing.TB, c *Client, name string) (holders, waiters int) {
	tb.Helper()
	listing := must(c.Locks(timely(tb), QuoteName(name)))(tb)
	for _, lock := range append(listing.Locks, listing.Elections...) {
		holders, waiters = holders+len(lock.Holders), waiters+len(lock.Waiters)
	}
	return holders, waiters
}

func awaitParties(tb testing.TB, c *Client, name string, holders, waiters int) {
	tb.Helper()
	eventually(tb, fmt.Sprintf("%s has %d holders and %d waiters", name, holders, waiters), func() bool {
		h, w := parties(tb, c, name)
		return h == holders && w == waiters
	})
}

// awaitReserved waits until the hold's ttl is in force.
func awaitReserved(tb testing.TB, h *Hold) {
	tb.Helper()
	eventually(tb, "the hold is reserved", func() bool { return time.Until(h.Deadline()) > 2*steadyLease })
}
