package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/internal/lab"
)

// Cluster is a peer on every host. The first coordinates.
type Cluster struct {
	Peers     []job.Peer
	Processes []*lab.Process
	// Workers are the processes again, if the peers run inside workers.
	Workers []*Worker
	// Clients reach each peer from outside, to look and to administer.
	Clients []*peer.Client
	// Default is the algorithm of a name with no policy.
	Default peer.Algorithm
	// ReadyAfter is the time from starting the first peer until all could grant, in one view.
	ReadyAfter time.Duration

	lan *LAN
}

// StartPeers runs `peer up`, with further flags, on every host.
func (l *LAN) StartPeers(flags ...string) (*Cluster, error) {
	return l.startCluster(func(c *Cluster) error {
		for i, p := range c.Peers {
			process, err := up(l.Hosts[i], p, flags)
			if err != nil {
				return err
			}
			c.Processes = append(c.Processes, process)
		}
		return nil
	})
}

// OpenPeers starts a worker that calls peer.Open on every host.
func (l *LAN) OpenPeers() (*Cluster, error) {
	return l.startCluster(func(c *Cluster) (err error) {
		if c.Workers, err = l.StartWorkers(job.Open, c.Peers); err != nil {
			return err
		}
		for _, w := range c.Workers {
			c.Processes = append(c.Processes, w.Process)
		}
		return nil
	})
}

func up(host *lab.Host, p job.Peer, flags []string) (*lab.Process, error) {
	args := append([]string{"peer", "up", "--key-file", p.KeyFile, "--data-dir", p.DataDir, "--socket", p.Socket}, flags...)
	if p.Expect > 0 {
		args = append(args, "--expect", strconv.Itoa(p.Expect))
	}
	if p.Coordinates {
		args = append(args, "--rank", "1")
	}
	return host.Start(lab.Command{Args: args})
}

func (l *LAN) newPeer(keyFile string) job.Peer {
	return job.Peer{KeyFile: keyFile, DataDir: l.Path("data"), Socket: l.Path("socket")}
}

func (l *LAN) startCluster(start func(*Cluster) error) (*Cluster, error) {
	keyFile := l.Path("key")
	if err := os.WriteFile(keyFile, []byte(peer.NewKey().Text()), 0o600); err != nil {
		return nil, err
	}
	c, founders := &Cluster{lan: l}, min(cmp.Or(l.Founders, len(l.Hosts)), len(l.Hosts))
	for i := range l.Hosts {
		p := l.newPeer(keyFile)
		if i < founders {
			p.Expect, p.Coordinates = founders, i == 0
		}
		c.Peers = append(c.Peers, p)
	}
	began := time.Now()
	if err := start(c); err != nil {
		return nil, err
	}
	for i, p := range c.Peers {
		client, err := awaitPeer(p.Socket, c.Processes[i], len(c.Peers))
		if err != nil {
			return nil, err
		}
		c.Clients, l.cleanups = append(c.Clients, client), append(l.cleanups, client.Close)
	}
	c.ReadyAfter = time.Since(began)
	return c, WithPatience(c.findDefault)
}

// WithPatience calls f with a context that ends after Patience.
func WithPatience(f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return f(ctx)
}

// awaitPeer connects to a starting peer, and waits until it can grant in a view of that many members.
func awaitPeer(socket string, process *lab.Process, members int) (client *peer.Client, err error) {
	err = WithPatience(func(ctx context.Context) error {
		return Await(time.Duration(members)*time.Millisecond/2, func() (err error) {
			if !process.Running() {
				return nil
			}
			if client == nil {
				if client, err = peer.Dial(ctx, socket); err != nil {
					return err
				}
			}
			status, err := client.WaitReady(ctx)
			if err == nil && len(status.Members) != members {
				err = fmt.Errorf("it sees %d of %d members", len(status.Members), members)
			}
			return err
		})
	})
	if !process.Running() {
		err = errors.New("it has exited")
	}
	if err != nil {
		return nil, fmt.Errorf("peer on %s: %w%s", process.Host.Name, err, LastWords(process))
	}
	return client, nil
}

func (c *Cluster) findDefault(ctx context.Context) error {
	const name = "default"
	hold, err := c.Clients[0].Lock(ctx, name)
	if err != nil {
		return err
	}
	listing, err := c.Clients[0].Locks(ctx, name)
	if err := errors.Join(err, hold.Release()); err != nil {
		return err
	}
	if len(listing.Locks) != 1 {
		return errors.New("a held name is not listed")
	}
	c.Default = listing.Locks[0].Algorithm
	return nil
}

// Using calls f while all names have the algorithm. The default needs no policy, and gets none.
func (c *Cluster) Using(algorithm peer.Algorithm, f func() error) error {
	if algorithm == c.Default {
		return f()
	}
	err := WithPatience(func(ctx context.Context) error {
		return errors.Join(c.Clients[0].SetPolicy(ctx, "*", algorithm), c.Sync(ctx))
	})
	if err == nil {
		err = f()
	}
	return errors.Join(err, WithPatience(func(ctx context.Context) error {
		return errors.Join(c.Clients[0].UnsetPolicy(ctx, "*"), c.Sync(ctx))
	}))
}

// Sync returns once the first peer grants in its latest view.
func (c *Cluster) Sync(ctx context.Context) error {
	hold, err := c.Clients[0].Lock(ctx, "sync")
	if err != nil {
		return err
	}
	return hold.Release()
}

// Join times one more peer, on the second host, until it can grant. Then it leaves.
func (c *Cluster) Join() (took time.Duration, err error) {
	p := c.lan.newPeer(c.Peers[0].KeyFile)
	if c.Workers != nil {
		err = c.Workers[1].Call("Join", p, &took)
		return took, err
	}
	process, err := up(c.lan.Hosts[1], p, nil)
	if err != nil {
		return 0, err
	}
	client, err := awaitPeer(p.Socket, process, len(c.Peers)+1)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	took = time.Since(process.Started)
	if err := WithPatience(client.Leave); err != nil {
		return 0, err
	}
	_, err = process.Output(Patience)
	return took, err
}

// Start runs the peer command on a host.
func (c *Cluster) Start(host int, args ...string) (*lab.Process, error) {
	return c.lan.Hosts[host].Start(lab.Command{Args: append([]string{"peer"}, args...), Env: []string{"PEER_SOCKET=" + c.Peers[host].Socket}})
}
