package locks

import (
	"maps"
	"slices"

	"github.com/peer/peer/election"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// contest is the local candidates of one election. The best of them stands for
// this member. Bully only says who should lead: the winner then takes the
// election's key like any lock, so a wrong result costs time and never safety.
type contest struct {
	candidates []*Claim
	standing   *Claim
}

// outcome is a result of bully's that the table has yet to act on.
type outcome struct {
	candidate *Claim
	won       bool
}

type bullyHost struct{ table *Table }

func (h bullyHost) Send(to ids.Member, m election.Message) {
	t := h.table
	if n := t.send(to, m.Append(t.header(bullyProtocol))); n != nil {
		t.traceBully(n, true, t.lamport, m)
	}
}

func (h bullyHost) Won(name string)  { h.report(name, true) }
func (h bullyHost) Lost(name string) { h.report(name, false) }

func (h bullyHost) report(name string, won bool) {
	if e := h.table.contests[name]; e != nil && e.standing != nil {
		h.table.outcomes = append(h.table.outcomes, outcome{e.standing, won})
	}
}

func (t *Table) conclude(o outcome) {
	c := o.candidate
	switch e := t.contests[c.spec.Name]; {
	case e == nil || e.standing != c:
	case !o.won:
		t.unseat(c)
	case c.stage == idle:
		t.seek(c)
	}
}

// unseat makes a candidate give up the election's key, or its wait for it.
func (t *Table) unseat(c *Claim) {
	if c.waiting() {
		t.rewind(c)
		return
	}
	t.revoke(c, api.Errorf(api.ErrDeposed, "a higher rank has taken over %q: stand again to lead when it goes", c.spec.Name))
}

func (t *Table) joinContest(c *Claim) {
	if !c.spec.HasRank {
		c.spec.Rank = t.config.Rank
	}
	e := t.contests[c.spec.Name]
	if e == nil {
		e = new(contest)
		t.contests[c.spec.Name] = e
	}
	e.candidates = append(e.candidates, c)
	if e.standing == nil || displaces(c, e.standing) {
		t.nominate(e, c)
	} else if c.stage == holding {
		t.unseat(c) // a resumed leader that a candidate here outranks
	}
}

func (t *Table) leaveContest(c *Claim) {
	e := t.contests[c.spec.Name]
	if e == nil {
		return
	}
	e.candidates = slices.DeleteFunc(e.candidates, func(other *Claim) bool { return other == c })
	if e.standing != c {
		return
	}
	e.standing = nil
	t.standDown(c.spec.Name)
	if len(e.candidates) == 0 {
		delete(t.contests, c.spec.Name)
		return
	}
	best := e.candidates[0]
	for _, other := range e.candidates[1:] {
		if displaces(other, best) {
			best = other
		}
	}
	t.nominate(e, best)
}

// displaces applies bully's rule between two candidates on this machine.
func displaces(challenger, c *Claim) bool {
	protected := challenger.spec.NoPreempt || c.spec.NoPreempt
	if c.stage == holding || challenger.stage != holding {
		return challenger.spec.Rank > c.spec.Rank && (c.stage != holding || !protected)
	}
	return protected || challenger.spec.Rank >= c.spec.Rank
}

func (t *Table) nominate(e *contest, c *Claim) {
	previous := e.standing
	e.standing = c
	if previous != nil {
		t.unseat(previous)
		t.standDown(c.spec.Name)
	}
	t.stand(c)
}

func (t *Table) stand(c *Claim) {
	if t.round != nil {
		candidate := election.Candidate{Rank: c.spec.Rank, Node: t.config.Node, NoPreempt: c.spec.NoPreempt}
		t.round.bully.Stand(t.now, c.spec.Name, candidate, c.stage == holding)
	}
}

func (t *Table) standDown(name string) {
	if t.round != nil {
		t.round.bully.Withdraw(t.now, name)
	}
}

// suspendContests makes winners that do not lead yet win again in the next view.
func (t *Table) suspendContests() {
	t.outcomes = t.outcomes[:0]
	for _, e := range t.contests {
		if e.standing.waiting() {
			t.rewind(e.standing)
		}
	}
}

func (t *Table) resumeContests() {
	for _, name := range slices.Sorted(maps.Keys(t.contests)) {
		t.stand(t.contests[name].standing)
	}
}

// Leads reports whether a candidate here leads name, and has not been told to stop.
func (t *Table) Leads(now clock.Instant, name string) bool {
	t.advance(now)
	t.settle()
	e := t.contests[name]
	return e != nil && e.standing != nil && e.standing.stage == holding && e.standing.limit == 0
}
