package sim

import (
	"errors"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// The few names that random clients fight over.
var (
	lockNames     = []string{"a", "b", "c"}
	electionNames = []string{"a", "x"}
)

// longestTTL is the longest ttl or timed booking, in leases.
const longestTTL = 6

func (r *run) startWork() {
	r.keepSettingPolicy(ids.Algorithm(r.rand.IntN(ids.Algorithms)))
	kinds := []func(*api.Spec){func(*api.Spec) {}}
	for _, kind := range []func(*api.Spec){r.shared, r.shared, r.slots, r.pool, r.set, r.once, r.booking, r.candidate, r.candidate} {
		if r.chance(0.5) {
			kinds = append(kinds, kind)
		}
	}
	names := lockNames[:1+r.rand.IntN(len(lockNames))]
	pause := r.leases(pick(r.World, 0.05, 0.3, 1))
	for _, m := range r.machines {
		for range 1 + r.rand.IntN(3) {
			r.work(m, names, kinds, pause)
		}
	}
	if r.chance(0.2) {
		r.every(r.leases(4), func() { pick(r.World, r.machines...).Break(pick(r.World, names...), func(error) {}) })
	}
}

func (r *run) keepSettingPolicy(algorithm ids.Algorithm) {
	if algorithm == ids.Broadcast || r.calm {
		return
	}
	r.After(r.leases(0.2), func() {
		if m := pick(r.World, r.machines...); m.Status().Ready {
			m.Do(api.Op{Verb: api.SetPolicy, Name: "*", Algorithm: algorithm}, func(error) {})
		} else {
			r.keepSettingPolicy(algorithm)
		}
	})
}

// work is one user, who makes one claim after another until the calm.
func (r *run) work(m *Machine, names []string, kinds []func(*api.Spec), pause time.Duration) {
	r.After(r.upTo(pause), func() {
		if r.calm {
			return
		}
		spec := api.Spec{Name: pick(r.World, names...), Try: r.chance(0.2)}
		if r.chance(0.3) {
			spec.TTL = r.leases(1.5 + r.upToFloat(longestTTL-1.5))
		}
		pick(r.World, kinds...)(&spec)
		c := m.Claim(spec)
		c.OnEnd = func() {
			r.judgeEnd(c)
			r.work(m, names, kinds, pause)
		}
		c.OnGrant = func() { r.After(r.upTo(r.leases(pick(r.World, 0, 0.01, 0.01, 0.2, 1, 4))), func() { r.letGo(c) }) }
		if r.chance(0.7) {
			c.OnRevoke = func() { r.After(r.upTo(r.leases(0.1)), c.Release) }
		}
		if r.chance(0.15) || spec.Kind == api.Election {
			r.After(r.upTo(r.leases(pick(r.World, 0.001, 0.1, 3, 6))), func() {
				if c.Waiting() {
					c.Release()
				}
			})
		}
	})
}

func (r *run) letGo(c *Client) {
	if c.Spec.Book && (c.Spec.For == 0 || r.chance(0.5)) {
		c.machine.ReleaseBooking(c.Grant.Name, c.Grant.Fence, func(error) {})
	}
	c.Release()
}

// judgeEnd fails the run if a claim was turned away for a reason that cannot apply to it.
func (r *run) judgeEnd(c *Client) {
	is := func(code api.Code) bool { return errors.Is(c.Err, code) }
	switch s := &c.Spec; {
	case c.Err == nil, is(api.ErrLost), is(api.ErrNoPeer):
	case s.Try && (is(api.ErrBusy) || is(api.ErrNoQuorum)):
	case s.Slots > 0 && is(api.ErrSlotsDiffer):
	case s.Period != 0 && is(api.ErrAlreadyRan):
	default:
		r.failf("%v: refused: %v", c, c.Err)
	}
}

func (r *run) shared(s *api.Spec) { s.Shared = true }
func (r *run) slots(s *api.Spec)  { s.Slots = pick(r.World, 2, 2, 2, 3) }

func (r *run) someNames() []string {
	var names []string
	for _, i := range r.rand.Perm(len(lockNames))[:2] {
		names = append(names, lockNames[i])
	}
	return names
}

func (r *run) pool(s *api.Spec) { s.Kind, s.Name, s.Set = api.Any, "", r.someNames() }

func (r *run) set(s *api.Spec) {
	s.Kind, s.Name, s.Set, s.Shared = api.All, "", r.someNames(), r.chance(0.2)
}

func (r *run) once(s *api.Spec) { s.Period = api.Period(1 + r.now/r.lease) }

func (r *run) booking(s *api.Spec) {
	pick(r.World, r.slots, r.pool, func(*api.Spec) {})(s)
	s.Book, s.TTL, s.For = true, 0, pick(r.World, 0, r.leases(0.5+r.upToFloat(2)))
}

func (r *run) candidate(s *api.Spec) {
	s.Kind, s.Name, s.Try = api.Election, pick(r.World, electionNames...), false
	s.Rank, s.HasRank, s.NoPreempt = ids.Rank(r.rand.IntN(3)), true, r.chance(0.2)
}
