package discovery

import (
	"net/netip"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	maxLeads = 16

	// A contact is asked again when nothing has come from it for quietAfter, which is
	// longer than a beacon interval, and anyway after recheckAfter: beacons can
	// arrive from a peer that we cannot reach.
	quietAfter   = 2500 * time.Millisecond
	recheckAfter = 15 * time.Second

	// Counts of unanswered asks. The first may simply be on its way.
	missesToDoubt = 2
	missesToLose  = 5
)

// contact is a session known to have had the key, by a challenge, a link or gossip.
type contact struct {
	session ids.Session
	route   netip.AddrPort // where it last answered; zero if it never has
	leads   []lead         // where else it may be, oldest first

	seq, beaconSeq uint64 // the highest taken
	moves          uint32
	beaconing      bool

	heard    clock.Instant // any fresh packet
	answered clock.Instant // or when it was added
	asked    clock.Instant
	misses   int

	held []byte // the latest probe that waits for a route

	member   bool // memberlist counts it alive
	replaced bool // another session has answered at its route
}

type lead struct {
	addr   netip.AddrPort
	proven bool
}

func (c *contact) healthy() bool { return c.route.IsValid() && c.misses < missesToDoubt }
func (c *contact) live() bool    { return c.route.IsValid() && c.misses < missesToLose }

// doubt has the contact asked at the next tick, and lets any address that answers become its route.
func (c *contact) doubt() { c.misses, c.asked = max(c.misses, missesToDoubt), 0 }

func (c *contact) addLead(addr netip.AddrPort, proven bool) {
	if i := slices.IndexFunc(c.leads, func(l lead) bool { return l.addr == addr }); i >= 0 {
		c.leads[i].proven = c.leads[i].proven || proven
		return
	}
	if len(c.leads) == maxLeads {
		c.leads = slices.Delete(c.leads, 0, 1)
	}
	c.leads = append(c.leads, lead{addr, proven})
}

// note records a fresh message, from whichever address.
func (c *contact) note(now clock.Instant, from netip.AddrPort, m *message) {
	c.heard, c.beaconing = now, m.beaconing
	if m.moves > c.moves {
		c.moves = m.moves
		c.doubt()
		for i := range c.leads {
			c.leads[i].proven = false
		}
	}
	c.addLead(from, false)
}

// due is when the contact should next be asked.
func (c *contact) due(now clock.Instant) clock.Instant {
	if c.misses == 0 {
		return min(c.heard.Add(quietAfter), c.answered.Add(recheckAfter))
	}
	// Every tick for twenty minutes, then less and less often, but for ever.
	return c.asked.Add(min(now.Sub(c.answered)/1200, time.Minute))
}
