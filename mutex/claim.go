package mutex

import "github.com/peer/peer/internal/ids"

// claim is a waiting request, as kept under its name.
type claim struct {
	time   ids.Stamp
	ticket Ticket
	member ids.Member
	mode   ids.Mode
	try    bool
}

func claimOf(from ids.Member, m Message) claim {
	return claim{time: m.Time, ticket: m.Ticket, member: from, mode: m.Mode, try: m.Try}
}

func (c claim) request(name string) Message {
	return Message{Kind: KindRequest, Name: name, Ticket: c.ticket, Time: c.time, Mode: c.mode, Try: c.try}
}

func (c claim) before(other claim) bool {
	if c.time != other.time {
		return c.time < other.time
	}
	return c.member < other.member
}

// blocks reports whether other has to let c go first.
func (c claim) blocks(other claim) bool { return c.mode.Conflicts(other.mode) && c.before(other) }

func (r Request) claim(self ids.Member) claim {
	return claim{time: r.Time, ticket: r.Ticket, member: self, mode: r.Mode, try: r.Try}
}
