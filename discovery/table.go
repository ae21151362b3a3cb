package discovery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const maxContacts = 2048

// add finds or makes the contact for s. When the table is full, the contact
// lost longest makes room; if none is lost, add returns nil.
func (d *directory) add(now clock.Instant, s ids.Session) *contact {
	if c := d.bySession[s]; c != nil || s == d.self {
		return c
	}
	if len(d.contacts) == maxContacts {
		oldest := slices.MinFunc(d.contacts, func(a, b *contact) int { return cmp.Compare(a.answered, b.answered) })
		if oldest.live() {
			return nil
		}
		d.drop(func(c *contact) bool { return c == oldest })
	}
	c := &contact{session: s, answered: now, misses: missesToDoubt}
	d.contacts, d.bySession[s] = append(d.contacts, c), c
	return c
}

func (d *directory) drop(unwanted func(*contact) bool) {
	d.contacts = slices.DeleteFunc(d.contacts, func(c *contact) bool {
		if !unwanted(c) {
			return false
		}
		delete(d.bySession, c.session)
		return true
	})
}

// proven is the contact for s, if s has ever answered a challenge.
func (d *directory) proven(s ids.Session) *contact {
	if c := d.bySession[s]; c != nil && c.route.IsValid() {
		return c
	}
	return nil
}

// answers reports whether addr is known to lead to a healthy contact, or back here.
func (d *directory) answers(addr netip.AddrPort) bool {
	return slices.Contains(d.own, addr) || slices.ContainsFunc(d.contacts, func(c *contact) bool {
		return c.healthy() && (c.route == addr || slices.Contains(c.leads, lead{addr, true}))
	})
}

// census counts the live contacts.
type census struct {
	live, beaconing, members int
	company                  int           // with those that have yet to answer
	outsiders                []ids.Session // healthy, but unknown to memberlist or dead in its eyes
}

func (d *directory) census() (n census) {
	n.company = d.company()
	for _, c := range d.contacts {
		if !c.live() {
			continue
		}
		n.live++
		if c.beaconing {
			n.beaconing++
		}
		if c.member {
			n.members++
		} else if c.healthy() {
			n.outsiders = append(n.outsiders, c.session)
		}
	}
	return n
}
