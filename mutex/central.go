package mutex

import (
	"slices"

	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
)

// Central lets the view's coordinator decide. It keeps a queue for each name
// in order of Lamport time; the other members keep nothing.
type Central struct {
	group Group
	host  Host

	open         bool
	earlyNames   []string  // names asked for before Open, at the coordinator
	earlyReplies []Message // replies that came before Open, elsewhere

	names   map[string]*centralName
	granted map[centralHold]struct{}
	spare   freelist.List[centralName]
}

// centralName is the coordinator's record of a name that is held or awaited.
type centralName struct {
	name  string
	holds Holds
	queue []claim // earliest first; at most one from each member
}

type centralHold struct {
	name   *centralName
	ticket Ticket
	member ids.Member
}

// NewCentral returns this member's part in the central algorithm.
func NewCentral(group Group, host Host) *Central {
	return &Central{group: group, host: host, names: map[string]*centralName{}, granted: map[centralHold]struct{}{}}
}

// Resume implements Algorithm.
func (c *Central) Resume(r Request) {
	c.tellCoordinator(Message{Kind: KindResume, Name: r.Name, Ticket: r.Ticket, Mode: r.Mode})
}

// Open implements Algorithm.
func (c *Central) Open() {
	c.open = true
	for _, name := range c.earlyNames {
		if n := c.names[name]; n != nil {
			c.serve(n)
		}
	}
	for _, m := range c.earlyReplies {
		c.hear(m)
	}
	c.earlyNames, c.earlyReplies = nil, nil
}

// Acquire implements Algorithm.
func (c *Central) Acquire(r Request) { c.tellCoordinator(r.claim(c.group.Self).request(r.Name)) }

// Cancel implements Algorithm. It is a release, so it also undoes a GRANT that is on its way.
func (c *Central) Cancel(r Request) { c.Release(r) }

// Release implements Algorithm.
func (c *Central) Release(r Request) {
	c.tellCoordinator(Message{Kind: KindRelease, Name: r.Name, Ticket: r.Ticket})
}

// Receive implements Algorithm.
func (c *Central) Receive(from ids.Member, m Message) {
	if from == c.group.Coordinator {
		c.hear(m)
	} else if c.group.Self == c.group.Coordinator && c.group.Has(from) {
		c.coordinate(from, m)
	}
}

func (c *Central) tellCoordinator(m Message) {
	if c.group.Self == c.group.Coordinator {
		c.coordinate(c.group.Self, m)
		return
	}
	c.host.Send(c.group.Coordinator, m)
}

// hear handles the coordinator's reply.
func (c *Central) hear(m Message) {
	switch {
	case !c.open:
		c.earlyReplies = append(c.earlyReplies, m)
	case m.Kind == KindGrant:
		c.host.Granted(m.Name, m.Ticket)
	case m.Kind == KindDeny:
		c.host.Denied(m.Name, m.Ticket)
	}
}

// coordinate handles what a member tells the coordinator.
func (c *Central) coordinate(from ids.Member, m Message) {
	n := c.names[m.Name]
	if n == nil {
		n = c.spare.Get()
		n.name = m.Name
		c.names[m.Name] = n
	}
	switch m.Kind {
	case KindResume:
		c.record(n, claimOf(from, m))
	case KindRequest:
		n.enqueue(claimOf(from, m))
		if !c.open {
			c.earlyNames = append(c.earlyNames, m.Name)
		}
	case KindRelease:
		c.release(n, from, m.Ticket)
	default:
	}
	if c.open {
		c.serve(n)
	}
	c.forgetIfFree(n)
}

func (n *centralName) enqueue(request claim) {
	at := len(n.queue)
	for at > 0 && request.before(n.queue[at-1]) {
		at--
	}
	n.queue = slices.Insert(n.queue, at, request)
}

func (c *Central) record(n *centralName, hold claim) {
	c.granted[centralHold{n, hold.ticket, hold.member}] = struct{}{}
	n.holds.Add(hold.mode)
}

// release ends a hold or a wait. It finds neither if it has crossed a DENY.
func (c *Central) release(n *centralName, member ids.Member, ticket Ticket) {
	hold := centralHold{n, ticket, member}
	if _, held := c.granted[hold]; held {
		delete(c.granted, hold)
		n.holds.Remove(1)
		return
	}
	n.queue = slices.DeleteFunc(n.queue, func(w claim) bool { return w.member == member && w.ticket == ticket })
}

// serve grants from the front of the queue, and denies the tries that cannot go at once.
func (c *Central) serve(n *centralName) {
	waiting := n.queue[:0]
	for _, request := range n.queue {
		switch {
		case len(waiting) == 0 && !n.holds.Block(request.mode):
			c.record(n, request)
			c.reply(KindGrant, n, request)
		case request.try:
			c.reply(KindDeny, n, request)
		default:
			waiting = append(waiting, request)
		}
	}
	n.queue = waiting
}

func (c *Central) reply(kind Kind, n *centralName, to claim) {
	m := Message{Kind: kind, Name: n.name, Ticket: to.ticket}
	if to.member == c.group.Self {
		c.hear(m)
		return
	}
	c.host.Send(to.member, m)
}

func (c *Central) forgetIfFree(n *centralName) {
	if n.holds.Count == 0 && len(n.queue) == 0 {
		delete(c.names, n.name)
		c.spare.Put(n)
	}
}
