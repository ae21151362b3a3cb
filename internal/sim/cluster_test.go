package sim

import (
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

var story = flag.Bool("story", false, "print the story of each scenario")

const (
	lease  = roster.DefaultLease
	moment = 50 * time.Millisecond
)

// cluster is a settled world for one scenario. Its machines rank in order, so the last coordinates.
type cluster struct {
	*World
	t testing.TB
	m []*Machine
}

func newCluster(t testing.TB, seed uint64, size int, algorithm ids.Algorithm) *cluster {
	t.Helper()
	c := &cluster{World: NewWorld(seed), t: t}
	if *story {
		c.Log = os.Stdout
	}
	for i := range size {
		m := c.Add(min(size, 3))
		if m.Rank = ids.Rank(i); i >= 3 {
			m.Expect = 0
		}
		m.Start()
		c.m = append(c.m, m)
	}
	c.within(10*time.Second, "the cluster forms", c.Settled)
	if algorithm != ids.Broadcast {
		c.must(c.m[0], api.Op{Verb: api.SetPolicy, Name: "*", Algorithm: algorithm})
	}
	c.pass(lease)
	return c
}

func onEachAlgorithm(t *testing.T, scenario func(*testing.T, *cluster)) {
	for algorithm := range ids.Algorithm(ids.Algorithms) {
		t.Run(algorithm.String(), func(t *testing.T) {
			for seed := uint64(1); seed <= 5; seed++ {
				t.Log("seed", seed)
				scenario(t, newCluster(t, seed, 3, algorithm))
			}
		})
	}
}

func (c *cluster) check() {
	c.t.Helper()
	if c.Err() != nil {
		c.t.Fatal(c.Err())
	}
}

func (c *cluster) pass(d time.Duration) {
	c.t.Helper()
	c.Run(d)
	c.check()
}

func (c *cluster) within(limit time.Duration, what string, done func() bool) {
	c.t.Helper()
	c.Require(limit, what, done)
	c.check()
}

func (c *cluster) expect(ok bool, what string) {
	c.t.Helper()
	if !ok {
		c.t.Fatalf("at %v: expected that %s%s", c.Now(), what, c.describe())
	}
}

func (c *cluster) hold(m *Machine, spec api.Spec) *Client {
	c.t.Helper()
	client := m.Claim(spec)
	c.within(moment, "a free name is granted", func() bool { return client.Grant.Fence != 0 })
	return client
}

func (c *cluster) wait(m *Machine, spec api.Spec) *Client {
	c.t.Helper()
	client := m.Claim(spec)
	c.pass(moment)
	c.expect(client.Waiting(), "the claim waits")
	return client
}

func (c *cluster) refused(m *Machine, spec api.Spec, code api.Code) *Client {
	c.t.Helper()
	client := m.Claim(spec)
	c.within(moment, "the claim is refused", client.Ended)
	if !errors.Is(client.Err, code) {
		c.t.Fatalf("got %v, want %v", client.Err, code)
	}
	return client
}

// await runs an operation to its end.
func (c *cluster) await(start func(done func(error))) (err error) {
	c.t.Helper()
	finished := false
	start(func(result error) { err, finished = result, true })
	c.within(time.Minute, "the operation finishes", func() bool { return finished })
	return err
}

func (c *cluster) do(m *Machine, op api.Op) error {
	c.t.Helper()
	return c.await(func(done func(error)) { m.Do(op, done) })
}

func (c *cluster) must(m *Machine, op api.Op) {
	c.t.Helper()
	if err := c.do(m, op); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) list(m *Machine, pattern string) api.Listing {
	c.t.Helper()
	listing, err := m.List(pattern)
	if c.check(); err != nil {
		c.t.Fatal(err)
	}
	return listing
}

func (c *cluster) restartAll(down time.Duration) {
	c.t.Helper()
	for _, m := range c.m {
		m.PowerOff()
	}
	c.pass(down)
	for _, m := range c.m {
		m.Start()
	}
	c.within(5*lease, "the cluster comes back", c.Settled)
}
