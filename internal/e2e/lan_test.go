package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/internal/lab/labtest"
)

// patience bounds every wait. It is far above any sound time, even on a busy machine.
const patience = time.Minute

// The exit statuses that scripts rely on.
const (
	exitBusy        = 1
	exitUnavailable = 68
	exitLost        = 75
)

// lan is a lab with one cluster key. Its methods fail the test on any error.
type lan struct {
	testing.TB
	*lab.Lab
	binary, keyFile string
	// probes are the jobs of exercise, one for each algorithm.
	probes []*job
}

// newLAN makes a LAN for a test that runs beside others.
func newLAN(t *testing.T, config lab.Config) *lan {
	t.Parallel()
	return newQuietLAN(t, config)
}

// newQuietLAN makes a LAN for a test or benchmark that has the machine to itself.
func newQuietLAN(t testing.TB, config lab.Config) *lan {
	t.Helper()
	l := &lan{TB: t, Lab: labtest.New(t, config), binary: labtest.Binary(t)}
	return l.withNewKey()
}

// withNewKey is the same LAN as another cluster sees it.
func (l *lan) withNewKey() *lan {
	l.Helper()
	f, err := os.CreateTemp(l.Dir, "key")
	l.must(err)
	l.must(f.Close())
	l.shell(l.host("admin"), l.binary+" keygen > "+f.Name())
	return &lan{TB: l.TB, Lab: l.Lab, binary: l.binary, keyFile: f.Name()}
}

func (l *lan) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// eventually polls until check returns nil.
func (l *lan) eventually(check func() error) {
	l.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > patience {
			l.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(time.Millisecond + time.Since(start)/20)
	}
}

func (l *lan) host(name string) *lab.Host {
	l.Helper()
	h, err := l.AddHost(name)
	l.must(err)
	return h
}

// shell runs a script on a host, to success.
func (l *lan) shell(h *lab.Host, script string) {
	l.Helper()
	p, err := h.Start(lab.Command{Args: []string{"sh", "-ec", script}})
	l.must(err)
	l.wantExit(p, 0)
}

// install makes a peer that has yet to be started.
func (l *lan) install(h *lab.Host, flags ...string) *lab.Peer {
	l.Helper()
	p, err := h.NewPeer(l.binary, l.keyFile, flags...)
	l.must(err)
	return p
}

// founders installs peers on new hosts a, b, c..., in rising order of rank.
func (l *lan) founders(n int) (peers []*lab.Peer) {
	l.Helper()
	for i := range n {
		peers = append(peers, l.install(l.host(string(rune('a'+i))), "--expect", strconv.Itoa(n), "--rank", strconv.Itoa(i+1)))
	}
	return peers
}

// pointAt makes each peer but the seed join by the seed's address.
func pointAt(seed *lab.Peer, peers ...*lab.Peer) {
	for _, p := range without(peers, seed) {
		p.Flags = append(p.Flags, "--join", seed.Host.Addr().String())
	}
}

func (l *lan) up(peers ...*lab.Peer) {
	l.Helper()
	for _, p := range peers {
		l.must(p.Up())
	}
}

// powerOn boots each machine and starts its peer.
func (l *lan) powerOn(peers ...*lab.Peer) {
	l.Helper()
	for _, p := range peers {
		l.must(p.Host.PowerOn())
		l.up(p)
	}
}

// form starts an odd number of founders, and waits until they all vote.
func (l *lan) form(peers ...*lab.Peer) []*lab.Peer {
	l.Helper()
	l.up(peers...)
	l.finishForming(peers...)
	return peers
}

// finishForming also maps the names of the algorithms' jobs to those algorithms.
func (l *lan) finishForming(peers ...*lab.Peer) {
	l.Helper()
	l.settle(peers...)
	l.awaitVoters(peers[0], len(peers))
	for _, algorithm := range algorithms[1:] {
		l.run(peers[0], "policy", "set", algorithm+"-*", algorithm)
	}
	l.settle(peers...)
}

// cluster is n founders on default settings, ready.
func (l *lan) cluster(n int) []*lab.Peer {
	l.Helper()
	return l.form(l.founders(n)...)
}

// settle waits until the peers are ready, in one view of exactly themselves.
func (l *lan) settle(peers ...*lab.Peer) {
	l.Helper()
	l.eventually(func() error {
		var first api.Status
		for i, p := range peers {
			if !p.Process.Running() {
				l.Fatalf("%v has exited", p.Process)
			}
			s, err := p.Status()
			if err != nil {
				return err
			}
			if i == 0 {
				first = s
			}
			if !s.Ready || len(s.Members) != len(peers) || s.Epoch != first.Epoch || s.Cluster != first.Cluster {
				return fmt.Errorf("%s is not ready in the same view of %d as %s: %+v", p.Host.Name, len(peers), first.Name, s)
			}
		}
		return nil
	})
}

// awaitVoters waits until n voters are in p's view.
func (l *lan) awaitVoters(p *lab.Peer, n int) {
	l.Helper()
	l.eventually(func() error {
		if s := l.status(p); len(voters(s.Members)) != n {
			return fmt.Errorf("want %d voters in the view: %+v", n, s)
		}
		return nil
	})
}

// voters lists the node ids of those that vote, in order.
func voters(members []api.Member) (nodes []string) {
	for _, m := range members {
		if m.Voter {
			nodes = append(nodes, m.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// status waits for p to answer, ready or not.
func (l *lan) status(p *lab.Peer) (s api.Status) {
	l.Helper()
	l.eventually(func() (err error) {
		if s, err = p.Status(); err == nil && s.Node == "" {
			err = fmt.Errorf("%s has no peer: %s", p.Host.Name, s.Reason)
		}
		return err
	})
	return s
}

func (l *lan) lease(p *lab.Peer) time.Duration {
	l.Helper()
	return l.status(p).Lease.Duration().Round(time.Millisecond)
}

// bareLease is the flag for a lock that does not ride out a cut.
func (l *lan) bareLease(p *lab.Peer) string {
	l.Helper()
	return "--ttl=" + l.lease(p).String()
}

// rosterLeader is the one of the peers that leads Raft.
func (l *lan) rosterLeader(peers ...*lab.Peer) (leader *lab.Peer) {
	l.Helper()
	l.eventually(func() error {
		for _, leader = range peers {
			if s := l.status(leader); s.Ready && s.RosterLeader == s.Name {
				return nil
			}
		}
		return fmt.Errorf("none of %d peers leads the roster", len(peers))
	})
	return leader
}

// listed is the entry for name in `peer locks`.
func (l *lan) listed(p *lab.Peer, name string) api.Lock {
	l.Helper()
	var listing api.Listing
	l.must(json.Unmarshal([]byte(l.run(p, "locks", "--json")), &listing))
	for _, lock := range slices.Concat(listing.Locks, listing.Elections) {
		if lock.Name == name {
			return lock
		}
	}
	return api.Lock{}
}

func (l *lan) start(p *lab.Peer, args ...string) *lab.Process {
	l.Helper()
	proc, err := p.Start(args...)
	l.must(err)
	return proc
}

// run runs a peer command to success and returns its output.
func (l *lan) run(p *lab.Peer, args ...string) string {
	l.Helper()
	out, err := l.start(p, args...).Output(patience)
	l.must(err)
	return strings.TrimSpace(out)
}

func (l *lan) wantExit(p *lab.Process, want int) {
	l.Helper()
	got, err := p.Wait(patience)
	l.must(err)
	if got != want {
		l.Fatalf("%v: exit status %d, want %d: %s", p, got, want, p.Stderr())
	}
}

func without(peers []*lab.Peer, gone ...*lab.Peer) []*lab.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p *lab.Peer) bool { return slices.Contains(gone, p) })
}

func hosts(peers ...*lab.Peer) (hosts []*lab.Host) {
	for _, p := range peers {
		hosts = append(hosts, p.Host)
	}
	return hosts
}
