package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer"
)

const (
	// testLimit is how long a test waits for anything.
	testLimit = 60 * time.Second
	testToken = "a-token-for-the-tests"
	// testLease is long, so that a busy machine does not cost a test its holds.
	testLease = 3 * time.Second
)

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

func timely(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), testLimit)
	tb.Cleanup(cancel)
	return ctx
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(testLimit); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// machine is a real peer on loopback, with its server.
type machine struct {
	*peer.Client
	tb     testing.TB
	config peer.Config
	web    Config
	server *Server
	url    string
}

func newMachine(tb testing.TB, key peer.Key, name string, expect int) *machine {
	// Test binaries run side by side, so none may count on the default port.
	probe := must(net.Listen("tcp", "127.0.0.1:0"))(tb)
	defer probe.Close()
	return &machine{
		tb: tb,
		config: peer.Config{
			Key: key, Name: name, Expect: expect, Lease: testLease, DataDir: tb.TempDir(),
			Interface: "127.0.0.0/8", NoMulticast: true, Port: uint16(probe.Addr().(*net.TCPAddr).Port),
		},
		web: Config{
			Address: "127.0.0.1:0", Token: must(ParseToken([]byte(testToken)))(tb), Hosts: []string{"Peer.Example"},
			FleetLock: Groups{"default": 1, "workers": 2}, Log: slog.New(slog.DiscardHandler),
		},
	}
}

// start starts the machine, or starts it again, and has it join others.
func (m *machine) start(others ...*machine) *machine {
	m.config.Join = nil
	for _, other := range others {
		m.config.Join = append(m.config.Join, other.address())
	}
	m.server = must(Listen(m.web))(m.tb)
	m.config.Meter, m.url = m.server.Meter(), "http://"+m.server.Address().String()
	m.Client = must(peer.Open(m.tb.Context(), m.config))(m.tb)
	m.server.Serve(m.Client)
	m.tb.Cleanup(m.Close)
	return m
}

func (m *machine) address() string { return fmt.Sprint("127.0.0.1:", m.config.Port) }

// Close stops the machine and gives up its holds.
func (m *machine) Close() {
	m.server.Close()
	m.Client.Close()
}

func startAlone(tb testing.TB) *machine { return startCluster(tb, "m1")[0] }

// startCluster names its machines in the order of their ranks.
func startCluster(tb testing.TB, names ...string) []*machine {
	key := peer.NewKey()
	var machines []*machine
	for i, name := range names {
		m := newMachine(tb, key, name, len(names))
		m.config.Rank = peer.Rank(i + 1)
		machines = append(machines, m.start(machines...))
	}
	for _, m := range machines {
		eventually(tb, "the view is whole", func() bool {
			s := must(m.Status(tb.Context()))(tb)
			return s.Ready && len(s.Members) == len(names)
		})
	}
	return machines
}

// reply is a whole response.
type reply struct {
	*http.Response
	tb   testing.TB
	body string
}

// request has the token, and then the given headers, as in "Name: value".
func (m *machine) request(ctx context.Context, method, path, body string, headers ...string) *http.Request {
	r := must(http.NewRequestWithContext(ctx, method, m.url+path, strings.NewReader(body)))(m.tb)
	r.Header.Set("Authorization", "Bearer "+testToken)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	return r
}

const noToken = "Authorization: "

func (m *machine) call(method, path, body string, headers ...string) reply {
	m.tb.Helper()
	ctx, cancel := context.WithTimeout(m.tb.Context(), testLimit)
	defer cancel()
	response := must(http.DefaultClient.Do(m.request(ctx, method, path, body, headers...)))(m.tb)
	defer response.Body.Close()
	return reply{response, m.tb, string(must(io.ReadAll(response.Body))(m.tb))}
}

func (m *machine) get(path string, headers ...string) reply {
	m.tb.Helper()
	return m.call("GET", path, "", headers...)
}

func (m *machine) take(body string) reply { m.tb.Helper(); return m.call("POST", "/v1/holds", body) }
func (m *machine) renew(t terms) reply    { return m.call("POST", "/v1/holds/"+t.ID+"/renew", "") }
func (m *machine) release(t terms) reply  { return m.call("DELETE", "/v1/holds/"+t.ID, "") }

// is checks the status, and that the body has each of parts.
func (r reply) is(status int, parts ...string) reply {
	r.tb.Helper()
	if r.StatusCode != status {
		r.tb.Fatalf("%s %s: want %d, got %s %s", r.Request.Method, r.Request.URL.Path, status, r.Status, r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.tb.Errorf("%s: no %q in %s", r.Request.URL.Path, part, r.body)
		}
	}
	return r
}

func (r reply) refused(status int, kind string, parts ...string) {
	r.tb.Helper()
	var got refusal
	if err := json.Unmarshal([]byte(r.is(status, parts...).body), &got); err != nil || got.Kind != kind || got.Value == "" {
		r.tb.Errorf("want a refusal of kind %s, got %s", kind, r.body)
	}
}

func decode[T any](r reply) (value T) {
	r.tb.Helper()
	check(r.tb, json.Unmarshal([]byte(r.is(http.StatusOK).body), &value))
	return value
}

// listed is the lock called name, or the zero Lock.
func (m *machine) listed(name string) peer.Lock {
	for _, lock := range must(m.Locks(timely(m.tb), peer.QuoteName(name)))(m.tb).Locks {
		return lock
	}
	return peer.Lock{}
}
