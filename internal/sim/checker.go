package sim

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// checker judges every grant in true time. It shares no logic with the peers.
type checker struct {
	world *World
	uses  map[resource][]*use
	// highest is the largest token so far of each way of using a resource.
	highest  map[resource][]*use
	periods  map[period]bool
	bookings []*use
	breaks   map[string]breaks
	grants   int
}

// breaks is how many are in progress on a name, and when one last was.
type breaks struct {
	running int
	last    time.Duration
}

type resource struct {
	name     string
	election bool
}

type period struct {
	name   string
	number api.Period
}

// use is one grant of one name.
type use struct {
	client *Client
	name   string
	// until is when a booking may end.
	until time.Duration
}

func newChecker(w *World) checker {
	return checker{world: w, uses: map[resource][]*use{}, highest: map[resource][]*use{}, periods: map[period]bool{}, breaks: map[string]breaks{}}
}

// Grants is how many grants have been checked.
func (w *World) Grants() int { return w.checker.grants }

func (u *use) active() bool {
	if u.client.Spec.Book {
		return u.client.machine.world.now < u.until
	}
	return u.client.Holding()
}

func conflict(a, b *Client) bool {
	switch {
	case a.Spec.Shared && b.Spec.Shared:
		return false
	case a.Spec.Slots > 0 && a.Spec.Slots == b.Spec.Slots:
		return a.Grant.Slot == b.Grant.Slot
	}
	return true
}

func (k *checker) granted(c *Client) {
	k.grants++
	names := []string{c.Grant.Name}
	switch s := &c.Spec; {
	case s.Kind == api.All:
		names = s.Set
	case s.Kind == api.Any && !slices.Contains(s.Set, c.Grant.Name), s.Kind != api.Any && s.Name != c.Grant.Name:
		k.world.failf("granted a name that was not asked for: %v", c)
	case c.Grant.Slot < 0 || c.Grant.Slot >= max(1, s.Slots):
		k.world.failf("granted a slot out of range: %v", c)
	}
	for _, name := range names {
		k.checkUse(&use{client: c, name: name})
	}
	if p := (period{c.Spec.Name, c.Spec.Period}); p.number != 0 {
		if k.periods[p] {
			k.world.failf("a period ran twice: %v", c)
		}
		k.periods[p] = true
	}
}

func (k *checker) checkUse(u *use) {
	c := u.client
	if c.Spec.Book && k.mayHaveEnded(u) {
		return
	}
	r := resource{u.name, c.Spec.Kind == api.Election}
	k.uses[r] = slices.DeleteFunc(k.uses[r], func(other *use) bool { return !other.active() })
	for _, other := range k.uses[r] {
		if conflict(c, other.client) {
			k.world.failf("two holders of %q:\n  %v\n  %v", u.name, other.client, c)
		}
	}
	k.uses[r] = append(k.uses[r], u)
	k.checkFence(r, u)
	if c.Spec.Book {
		u.until = never
		if c.Spec.For != 0 {
			u.until = c.AskedAt + c.Spec.For
		}
		k.bookings = append(k.bookings, u)
	}
}

// mayHaveEnded reports that a booking may rightly be over before its owner hears of it.
func (k *checker) mayHaveEnded(u *use) bool {
	c, b := u.client, k.breaks[u.name]
	return b.running > 0 || b.last > c.AskedAt || c.Spec.For != 0 && k.world.now >= c.AskedAt+c.Spec.For
}

func (k *checker) checkFence(r resource, u *use) {
	c := u.client
	sameWay := func(other *use) bool {
		o := other.client
		return o.Spec.Shared == c.Spec.Shared && o.Spec.Slots == c.Spec.Slots && o.Grant.Slot == c.Grant.Slot
	}
	for _, earlier := range k.highest[r] {
		if conflict(c, earlier.client) && c.Grant.Fence <= earlier.client.Grant.Fence {
			k.world.failf("the token of %q did not rise:\n  %v\n  %v", u.name, earlier.client, c)
		}
	}
	if i := slices.IndexFunc(k.highest[r], sameWay); i < 0 {
		k.highest[r] = append(k.highest[r], u)
	} else if c.Grant.Fence > k.highest[r][i].client.Grant.Fence {
		k.highest[r][i] = u
	}
}

// unbook notes that somebody has asked for a booking to end: any of the name's, if fence is zero.
func (k *checker) unbook(name string, fence ids.Stamp) {
	k.bookings = slices.DeleteFunc(k.bookings, func(u *use) bool {
		if u.name == name && (fence == 0 || u.client.Grant.Fence == fence) {
			u.until = 0
		}
		return !u.active()
	})
}

// ReleaseBooking asks the machine's peer to end a booking.
func (m *Machine) ReleaseBooking(name string, fence ids.Stamp, done func(error)) {
	m.world.checker.unbook(name, fence)
	m.Do(api.Op{Verb: api.ReleaseBooking, Name: name, Fence: api.Fence(fence)}, done)
}

// Break asks the machine's peer to break the holds on a name.
func (m *Machine) Break(name string, done func(error)) { m.breakHold(name, 0, done) }

func (m *Machine) breakHold(name string, fence ids.Stamp, done func(error)) {
	k := &m.world.checker
	count := func(by int) { k.breaks[name] = breaks{k.breaks[name].running + by, m.world.now} }
	count(1)
	k.unbook(name, fence)
	m.Do(api.Op{Verb: api.Break, Name: name, Fence: api.Fence(fence)}, func(err error) {
		count(-1)
		done(err)
	})
}
