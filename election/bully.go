// Package election decides who should lead, by Garcia-Molina's bully algorithm.
// A winner acts only once it has the exclusive hold on the election, so a wrong
// timeout here costs time and never safety.
package election

import (
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// Host is what a Bully acts through. No method calls back into the Bully.
type Host interface {
	// Send delivers m reliably and in order to another member, never to Self.
	Send(to ids.Member, m Message)
	// Won tells the candidate to go and get the hold.
	Won(name string)
	// Lost tells a winner or leader to give up the hold, or the wait for it.
	// It is still a candidate.
	Lost(name string)
}

// Bully is one member's part in all the elections of one view.
type Bully struct {
	group   mutex.Group
	timeout time.Duration
	host    Host

	campaigns map[string]*campaign
	timers    timers
	round     Round
}

type phase uint8

const (
	electing  phase = iota // sent ELECTION; waits for the replies
	answered               // got an ANSWER; waits for a COORDINATOR
	following              // accepted another's COORDINATOR
	winning                // sent COORDINATOR
)

// campaign is this member's candidacy in one election.
type campaign struct {
	name  string
	self  contender
	phase phase

	round    Round      // while electing
	passes   int        // while electing
	answerer ids.Member // while answered
	leader   contender  // the last one followed

	// rechecked is set once a lower candidate has made this one hold an election under leader.
	rechecked bool
	// owesResign is set if others may be waiting on this candidate's word.
	owesResign bool

	deadline clock.Instant
	timer    int
}

// New returns a Bully that waits at most timeout for replies to an ELECTION,
// and twice that for a COORDINATOR after an ANSWER. The timeout is positive.
func New(group mutex.Group, timeout time.Duration, host Host) *Bully {
	return &Bully{group: group, timeout: timeout, host: host, campaigns: map[string]*campaign{}}
}

// Stand enters this member's one candidate for name, in place of any earlier one.
// If leading, it already has the hold, and Won is not called. Otherwise it
// starts afresh, and an earlier one that had won is told Lost.
func (b *Bully) Stand(now clock.Instant, name string, candidate Candidate, leading bool) {
	c := b.campaigns[name]
	if c == nil {
		c = &campaign{name: name, timer: noTimer}
		b.campaigns[name] = c
	}
	c.self = contender{Candidate: candidate, member: b.group.Self, leading: leading}
	if leading {
		b.announce(c)
		return
	}
	b.giveWay(c)
	b.elect(now, c)
}

// Lead reports that the winner has got the hold, and so is the sitting leader.
func (b *Bully) Lead(name string) {
	if c := b.campaigns[name]; c != nil && c.phase == winning {
		c.self.leading = true
	}
}

// Withdraw ends this member's candidacy. Whoever relied on it holds an election at once.
func (b *Bully) Withdraw(_ clock.Instant, name string) {
	if c := b.campaigns[name]; c != nil {
		b.resign(c)
		b.timers.stop(c)
		delete(b.campaigns, name)
	}
}

// Next is when Tick is next needed, or clock.Never.
func (b *Bully) Next() clock.Instant {
	if len(b.timers) == 0 {
		return clock.Never
	}
	return b.timers[0].deadline
}

// Tick acts on the timeouts that have run out.
func (b *Bully) Tick(now clock.Instant) {
	for range len(b.timers) {
		if b.Next() > now {
			return
		}
		if c := b.timers[0]; c.phase == electing {
			b.win(c)
		} else {
			b.elect(now, c)
		}
	}
}

// Receive handles a message that another member sent in this view.
func (b *Bully) Receive(now clock.Instant, from ids.Member, m Message) {
	if from == b.group.Self || !b.group.Has(from) {
		return
	}
	c := b.campaigns[m.Name]
	if c == nil {
		if m.Kind == KindElection {
			b.reply(from, KindPass, m)
		}
		return
	}
	sender := contender{Candidate: m.Candidate, member: from, leading: m.Leading}
	current := c.phase == electing && m.Round == c.round
	switch m.Kind {
	case KindElection:
		b.receiveElection(now, c, sender, m)
	case KindAnswer:
		if current {
			c.phase, c.answerer = answered, from
			b.timers.set(c, now.Add(2*b.timeout))
		}
	case KindPass:
		if current {
			c.passes++
			b.winIfAllPassed(c)
		}
	case KindCoordinator:
		b.receiveCoordinator(now, c, sender)
	case KindResign:
		if c.phase == following && c.leader.member == from || c.phase == answered && c.answerer == from {
			b.elect(now, c)
		}
	}
}

func (b *Bully) receiveElection(now clock.Instant, c *campaign, asker contender, m Message) {
	// A follower that may not depose its leader must not stop one who may.
	heldBack := c.phase == following && asker.beats(c.leader)
	switch {
	case heldBack || asker.beats(c.self):
		b.reply(asker.member, KindPass, m)
	case c.phase == winning:
		b.host.Send(asker.member, c.coordinator())
	default:
		c.owesResign = true
		b.reply(asker.member, KindAnswer, m)
		// An election for each ELECTION would double their number with each rank.
		if c.phase == following && !c.rechecked {
			c.rechecked = true
			b.elect(now, c)
		}
	}
}

func (b *Bully) receiveCoordinator(now clock.Instant, c *campaign, winner contender) {
	switch {
	case winner.beats(c.self):
		// Those whom this candidate answered may outrank a sitting leader too,
		// and would wait in vain for a better COORDINATOR.
		if c.phase == winning || c.self.outranks(winner) {
			b.giveWay(c)
		}
		c.rechecked = c.rechecked && c.leader.member == winner.member
		c.phase, c.leader = following, winner
		b.timers.stop(c)
	case c.phase == winning:
		b.host.Send(winner.member, c.coordinator())
	case c.phase == following:
		b.elect(now, c)
	}
}

func (b *Bully) elect(now clock.Instant, c *campaign) {
	b.round++
	c.phase, c.round, c.passes = electing, b.round, 0
	b.timers.set(c, now.Add(b.timeout))
	b.sendToAll(Message{Kind: KindElection, Name: c.name, Round: c.round, Candidate: c.self.Candidate})
	b.winIfAllPassed(c)
}

func (b *Bully) winIfAllPassed(c *campaign) {
	if c.passes == len(b.group.Members)-1 {
		b.win(c)
	}
}

func (b *Bully) win(c *campaign) {
	b.announce(c)
	b.host.Won(c.name)
}

func (b *Bully) announce(c *campaign) {
	c.phase, c.owesResign = winning, true
	b.timers.stop(c)
	b.sendToAll(c.coordinator())
}

// giveWay takes back what the candidate has told the others and its host.
func (b *Bully) giveWay(c *campaign) {
	b.resign(c)
	c.self.leading = false
	if c.phase == winning {
		b.host.Lost(c.name)
	}
}

func (b *Bully) resign(c *campaign) {
	if c.owesResign {
		c.owesResign = false
		b.sendToAll(Message{Kind: KindResign, Name: c.name})
	}
}

func (b *Bully) reply(to ids.Member, kind Kind, election Message) {
	b.host.Send(to, Message{Kind: kind, Name: election.Name, Round: election.Round})
}

func (b *Bully) sendToAll(m Message) {
	for _, member := range b.group.Members {
		if member != b.group.Self {
			b.host.Send(member, m)
		}
	}
}

func (c *campaign) coordinator() Message {
	return Message{Kind: KindCoordinator, Name: c.name, Candidate: c.self.Candidate, Leading: c.self.leading}
}
