package local

import (
	"context"
	"errors"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
)

const patience = 20 * time.Second

// stubPeer answers queries with its caller, and hands out what its sessions are asked.
type stubPeer struct {
	Session
	listeners chan Listener
	outlets   chan Outlet
	closed    chan struct{}
}

func (*stubPeer) Terms() Terms { return Terms{Node: 1, Lease: time.Second} }
func (*stubPeer) Flush()       {}
func (p *stubPeer) Close()     { close(p.closed) }

func (p *stubPeer) Connect(_ *api.Caller, out Outlet) Batch {
	p.outlets <- out
	return p
}

func (p *stubPeer) Claim(_ clock.Instant, _ *Request, l Listener) (Claim, error) {
	p.listeners <- l
	return nil, nil
}

func (*stubPeer) Ask(_ context.Context, caller *api.Caller, _ Query) (Answer, error) {
	party := api.Party{User: caller.User, PID: caller.PID, Program: caller.Program}
	return Answer{Listing: api.Listing{Locks: []api.Lock{{Holders: []api.Party{party}}}}}, nil
}

func (*stubPeer) Watch(context.Context, *api.Caller, api.Filter) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) { yield(api.Event{}, api.ErrLimit) }
}

// socketPath is short, which a test's own directory need not be.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "peer") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, socketName)
}

func serveStub(t *testing.T, path string, maxClients int) *stubPeer {
	t.Helper()
	s, err := Listen(path, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	loop, err := busy.NewLoop(true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(loop.Close)
	s.clients.Total = maxClients
	p := &stubPeer{listeners: make(chan Listener, 1), outlets: make(chan Outlet, 1), closed: make(chan struct{})}
	s.Serve(p, loop)
	return p
}

func dial(t *testing.T, path string) *Client {
	t.Helper()
	c, err := Dial(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// say connects by hand and sends frames.
func say(t *testing.T, path string, frames ...frame) (*net.UnixConn, *frameReader) {
	t.Helper()
	sock, err := connect(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sock.Close() })
	_ = sock.SetDeadline(time.Now().Add(patience))
	for _, f := range frames {
		_, _ = sock.Write(f.append(nil)) // a refusal may come first
	}
	return sock, &frameReader{from: sock, limit: maxReply}
}

func expect(t *testing.T, in *frameReader, k kind) frame {
	t.Helper()
	for {
		var f frame
		if err := in.next(&f); err != nil {
			t.Fatalf("waiting for a frame of kind %d: %v", k, err)
		}
		if f.kind == k {
			return f
		}
	}
}

func wantError(t *testing.T, err error, code api.Code, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v; want one line of %q that says %q", err, code, words)
	}
}

var (
	hello      = frame{kind: kindHello, version: version}
	plainClaim = frame{kind: kindClaim, claim: 1, request: &Request{Name: "a"}}
)

func TestTheCallerComesFromTheSystem(t *testing.T) {
	path := socketPath(t)
	serveStub(t, path, 2)
	answer, err := dial(t, path).Ask(t.Context(), Query{Topic: TopicLocks})
	if err != nil {
		t.Fatal(err)
	}
	got, self := answer.Listing.Locks[0].Holders[0], Self()
	if got.User != self.User || got.PID != os.Getpid() || got.Program == "" || !strings.HasPrefix(self.Program, got.Program) {
		t.Errorf("the peer sees %+v; this is %+v", got, self)
	}
}

func TestTheKernelReportsEveryGroup(t *testing.T) {
	path := socketPath(t)
	serveStub(t, path, 1)
	sock, _ := say(t, path)
	raw, _ := sock.SyscallConn()
	var cred credentials
	var err error
	_ = raw.Control(func(fd uintptr) { cred, err = peerCredentials(int(fd)) })
	groups, _ := os.Getgroups()
	for _, group := range append(groups, os.Getegid()) {
		if err != nil || !slices.Contains(cred.groups, groupID(group)) {
			t.Errorf("group %d is not in %v: %v", group, cred.groups, err)
		}
	}
}

func TestWhoIsAdmitted(t *testing.T) {
	const self, other, group = 60001, 60002, 60003
	d, err := newDoorman("60003")
	if err != nil {
		t.Fatal(err)
	}
	d.self = self
	for _, c := range []struct {
		cred         credentials
		admit, admin bool
	}{
		{credentials{uid: 0}, true, true},
		{credentials{uid: self}, true, true},
		{credentials{uid: other, groups: []groupID{5, group}}, true, false},
		{credentials{uid: other, groups: []groupID{0, 5}}, false, false},
	} {
		if caller, err := d.admit(c.cred); !c.admit {
			wantError(t, err, api.ErrDenied, "60003")
		} else if err != nil || caller.Admin != c.admin {
			t.Errorf("%+v became %+v, %v", c.cred, caller, err)
		}
	}

	d.group, d.groupName = 0, ""
	_, err = d.admit(credentials{uid: other, groups: []groupID{0}})
	wantError(t, err, api.ErrDenied, "only its own user and root")
	_, err = newDoorman("no-such-group-here")
	wantError(t, err, api.ErrInvalid, "no-such-group-here")
}

func TestOneServerToASocket(t *testing.T) {
	path := socketPath(t)
	crashed, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		t.Fatal(err)
	}
	crashed.SetUnlinkOnClose(false)
	_ = crashed.Close()
	_, err = Dial(t.Context(), path)
	wantError(t, err, api.ErrNoPeer, "peer up")

	serveStub(t, path, 2)
	_, err = Listen(path, "")
	wantError(t, err, api.ErrBusy, path)
	if _, err := dial(t, path).Ask(t.Context(), Query{}); err != nil {
		t.Errorf("the second server disturbed the first: %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o007 != 0 && os.Geteuid() == 0 {
		t.Errorf("the socket is open to all: %v, %v", info, err)
	}
}

func TestBadSocketPaths(t *testing.T) {
	file := socketPath(t)
	if err := os.WriteFile(file, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	long := filepath.Join(filepath.Dir(file), strings.Repeat("x", maxPath))
	for path, words := range map[string]string{file: "not a socket", long: "bytes long", file + "/below": "not a directory"} {
		_, err := Listen(path, "")
		wantError(t, err, api.ErrInvalid, words)
	}
	if text, _ := os.ReadFile(file); string(text) != "precious" {
		t.Error("the file in the socket's place was destroyed")
	}
	_, err := Dial(t.Context(), long)
	wantError(t, err, api.ErrInvalid, "bytes long")
}

func TestADirectoryThatOthersCouldPlantIsNotTrusted(t *testing.T) {
	dir := t.TempDir()
	if err := checkPrivate(dir); err != nil {
		t.Errorf("our own directory: %v", err)
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	wantError(t, checkPrivate(link), api.ErrDenied, "not trusted")
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	wantError(t, checkPrivate(dir), api.ErrDenied, "not trusted")
}

func TestTheVariableNamesTheSocket(t *testing.T) {
	path := socketPath(t)
	t.Setenv(socketVariable, path)
	_, err := Dial(t.Context(), "")
	wantError(t, err, api.ErrNoPeer, path)
	serveStub(t, DefaultPath(), 2)
	if _, err := dial(t, "").Ask(t.Context(), Query{}); err != nil {
		t.Error(err)
	}
}

func TestAnotherVersionIsToldSo(t *testing.T) {
	path := socketPath(t)
	serveStub(t, path, 1)
	_, in := say(t, path, frame{kind: kindHello, version: version + 1})
	wantError(t, expect(t, in, kindFailure).err, api.ErrRefused, "version 2")
}

func TestOneClientTooManyIsRefusedAndTheRestGoOn(t *testing.T) {
	path := socketPath(t)
	serveStub(t, path, 1)
	first, in := say(t, path, hello)
	expect(t, in, kindPong)
	_, err := dial(t, path).Ask(t.Context(), Query{})
	wantError(t, err, api.ErrLimit, "1 clients")
	_, _ = first.Write((&frame{kind: kindPing}).append(nil))
	expect(t, in, kindPong)
}

func TestQuotaLeavesRoomForOtherUsers(t *testing.T) {
	q := Quota{What: "watches", Total: 3, PerUser: 1}
	greedy, modest := &api.Caller{UID: 1, User: "greedy"}, &api.Caller{UID: 2}
	if err := errors.Join(q.Take(greedy), q.Take(modest)); err != nil {
		t.Fatal(err)
	}
	wantError(t, q.Take(greedy), api.ErrLimit, "greedy")
	q.Return(greedy)
	if err := q.Take(greedy); err != nil {
		t.Error(err)
	}
}

func TestHoldsOutlastAMalformedFrameUntilTheClientHangsUp(t *testing.T) {
	path := socketPath(t)
	p := serveStub(t, path, 1)
	sock, in := say(t, path, hello, plainClaim, frame{kind: kindGranted})
	wantError(t, expect(t, in, kindFailure).err, api.ErrInvalid, "cannot read")
	select {
	case <-p.closed:
		t.Fatal("the session ended while the client could still be using its hold")
	case <-time.After(50 * time.Millisecond):
	}
	_ = sock.Close()
	select {
	case <-p.closed:
	case <-time.After(patience):
		t.Fatal("the session outlived its connection")
	}
}

func TestAClientThatDoesNotReadCostsBoundedMemoryAndStillHearsOfRevocation(t *testing.T) {
	path := socketPath(t)
	p := serveStub(t, path, 1)
	_, in := say(t, path, hello, plainClaim)
	outlet, listener := <-p.outlets, <-p.listeners
	for until := range clock.Instant(200_000) {
		outlet.Renewed(until)
		outlet.Flush()
	}
	if backlog := outlet.(*visit).out.backlog(); backlog > maxBacklog+smallBuffer {
		t.Errorf("%d bytes wait for the client", backlog)
	}
	listener.Revoked(api.ErrBroken, 1)
	outlet.Flush()
	wantError(t, expect(t, in, kindRevoked).err, api.ErrBroken, "broken")
}

// grants is a Listener that passes on the first thing it hears.
type grants struct {
	Listener
	granted chan api.Grant
}

func (g grants) Granted(grant api.Grant) { g.granted <- grant }
func (grants) Detached(error)            {}

func TestDeadlinesFromAnotherTimeNamespaceAreNeverLate(t *testing.T) {
	for _, offset := range []time.Duration{0, time.Hour, -time.Minute} {
		path := socketPath(t)
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
		if err != nil {
			t.Fatal(err)
		}
		session, _ := dial(t, path).Session(t.Context())
		heard := grants{granted: make(chan api.Grant, 1)}
		if _, err := session.Claim(clock.Now(), plainClaim.request, heard); err != nil {
			t.Fatal(err)
		}
		sock, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		sent := expect(t, &frameReader{from: sock, limit: maxRequest}, kindHello).sent
		now := clock.Now()
		deadline := now.Add(time.Second)
		reply := (&frame{kind: kindPong, sent: sent, at: now.Add(offset)}).append(nil)
		_, _ = sock.Write((&frame{kind: kindGranted, claim: 1, grant: api.Grant{Deadline: deadline.Add(offset)}}).append(reply))

		if got := (<-heard.granted).Deadline; got > deadline || got < deadline.Add(sent.Sub(now)) {
			t.Errorf("with an offset of %v, the deadline is off by %v", offset, got.Sub(deadline))
		}
		_, _ = sock.Close(), listener.Close()
	}
}
