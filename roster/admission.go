package roster

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// applicantLife is how long a join counts. A live applicant repeats it sooner.
func (r *Roster) applicantLife() time.Duration {
	if r.peers.thronged {
		return 2 * maxJoinBackoff
	}
	return 3 * maxBackoff
}

// admissions is the leader's side of joining, leaving and expulsion. One
// change of members is in flight at a time, so that those behind it share an epoch.
type admissions struct {
	applicants []*applicant
	reviewAt   clock.Instant
	// admitAt spaces out the epochs that joins cause.
	admitAt clock.Instant
	// changing is the log index of the latest change of members.
	changing uint64
	// more is set when a review is waiting for that change.
	more bool
}

type applicant struct {
	Member
	first, last clock.Instant
	// needs is the version that it must have, so that it can act as soon as it is in.
	needs uint64
}

func (m *join) handle(r *Roster, from route) {
	l, f := r.lead, r.hearVersion(from, m.Version)
	if l == nil || m.Member.Session != from.session {
		return
	}
	r.bind(m.Member.Node, from.session)
	// A join from before the session's last removal is stale.
	if f != nil && (f.member || m.Version < f.removedAt) {
		return
	}
	i := slices.IndexFunc(l.applicants, func(a *applicant) bool { return a.Session == from.session })
	if i < 0 {
		if len(l.applicants) >= 2*MaxMembers {
			return
		}
		i = len(l.applicants)
		l.applicants = append(l.applicants, &applicant{Member: m.Member, first: r.now, needs: r.state.Version})
	}
	a := l.applicants[i]
	a.last = r.now
	if old, ok := r.state.memberOn(a.Node); ok && old.Session != a.Session {
		if t := l.tenants[old.ID]; t != nil && t.provedAlive > a.first {
			r.sendMember(a.Session, &twin{Name: old.Name})
			r.noteTwin(old.Name)
		}
	}
	r.planAdmission()
}

func (r *Roster) planAdmission() {
	if l := r.lead; l.established && len(l.applicants) > 0 {
		l.reviewAt = min(l.reviewAt, max(l.admitAt, r.now))
	}
}

func (m *leave) handle(r *Roster, from route) {
	r.hearFrom(from)
	if t := r.tenantAt(from, m.Member); t != nil {
		t.ending = true
		if r.lead.established {
			r.lead.reviewAt = r.now
		}
	}
}

func (m *submit) handle(r *Roster, from route) {
	r.hearFrom(from)
	t := r.tenantAt(from, m.Batch.Member)
	if t == nil || !r.lead.established || m.Batch.Number <= max(t.batch, r.state.receipts[t.ID].Batch) {
		return
	}
	if r.propose(&change{Batches: []batch{m.Batch}}) {
		t.batch = m.Batch.Number
	}
}

func (r *Roster) reviewMembers() {
	l, s := r.lead, r.state
	l.reviewAt = clock.Never
	if l.more = l.changing > s.Version; l.more {
		return
	}
	var ch change
	staying := make(map[ids.Node]bool, len(s.Members))
	for _, m := range s.Members {
		t := l.tenants[m.ID]
		if expiry := t.renewed.Add(m.Lease); t.ending || expiry <= r.now {
			ch.Gone = append(ch.Gone, departure{Member: m.ID, Age: r.now.Sub(t.renewed)})
		} else {
			staying[m.Node] = true
			l.reviewAt = min(l.reviewAt, expiry)
		}
	}
	ch.Joined = r.pickApplicants(staying, len(ch.Gone) > 0)
	if len(ch.Gone)+len(ch.Joined) == 0 {
		return
	}
	if !r.propose(&ch) {
		l.reviewAt = min(l.reviewAt, r.now.Add(r.pace.retry()))
		return
	}
	l.changing = r.raft.log.last + 1 // settle has stored every earlier entry
	for _, gone := range ch.Gone {
		l.tenants[gone.Member].ending = true
	}
	l.applicants = slices.DeleteFunc(l.applicants, func(a *applicant) bool { return slices.Contains(ch.Joined, a.Member) })
	l.admitAt = r.now.Add(min(time.Duration(len(staying))*2*time.Millisecond, 250*time.Millisecond))
}

// pickApplicants chooses who joins now. A node has one member at a time, so a
// restarted one waits until its old lease has run out.
func (r *Roster) pickApplicants(staying map[ids.Node]bool, changingAnyway bool) []Member {
	l := r.lead
	l.applicants = slices.DeleteFunc(l.applicants, func(a *applicant) bool {
		f := l.feedOf[a.Session]
		return r.now.Sub(a.last) > r.applicantLife() || f != nil && f.member
	})
	opens := l.clockZero.Add(r.state.closedUntil)
	if !changingAnyway {
		opens = max(opens, l.admitAt)
	}
	if len(l.applicants) > 0 && r.now < opens {
		l.reviewAt = min(l.reviewAt, opens)
		return nil
	}
	// A review reads the whole view, so waiting applicants do not get one for each request.
	l.admitAt = r.now.Add(time.Duration(len(staying)) * 20 * time.Microsecond)
	var picked []Member
	for _, a := range l.applicants {
		f := l.feedOf[a.Session]
		current := a.Session == r.cfg.Session || f != nil && f.acked >= a.needs
		if current && !staying[a.Node] && len(staying) < MaxMembers {
			staying[a.Node] = true
			picked = append(picked, a.Member)
		}
	}
	return picked
}
