package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// conflictLife is how long a rival or a twin counts after it was last heard.
	conflictLife = 10 * surveyEvery
	// ageTolerance is the difference in age below which twins cannot tell who came first.
	ageTolerance = 100 * time.Millisecond
)

// conflicts records meetings that should never happen: with another cluster
// under the same key, and with another process under the same node id.
type conflicts struct {
	rival sighting
	// outrankedUntil is set by hearing the winning cluster, and yieldUntil also by a fellow that does.
	outrankedUntil, yieldUntil clock.Instant
	yielding                   bool

	// twin names the machine that this node is a copy of. That lasts until a restart.
	twin string
	// copied is a machine of which a copy is running.
	copied sighting
}

type sighting struct {
	name    string
	cluster ids.Cluster
	until   clock.Instant
}

// Halted reports that this node has stopped because of a rival cluster or a
// twin. All its holders should stop, whatever their ttl.
func (r *Roster) Halted() bool { return r.peers.yielding || r.peers.twin != "" }

func (r *Roster) meetFellow(p *peer) {
	if p.Yielding {
		r.peers.yieldUntil = r.now.Add(conflictLife)
		r.reviewHalt()
	}
	if r.lead != nil && !p.Serving {
		r.feedFor(p.session)
	}
}

func (r *Roster) meetRival(p *peer) {
	ps, theirs := &r.peers, p.Lineage.cluster()
	if slices.Contains(p.Lineage, r.cluster()) {
		r.cfg.Log.Warn("this machine's cluster was replaced by a forced recovery: it drops its holds and its vote, and joins the new one",
			"old", r.cluster(), "new", theirs, "from", p.Name, "had_lease", r.serving())
		r.adopt(p.Lineage)
		return
	}
	superseded := slices.Contains(r.lineage, theirs)
	if superseded && !p.Serving {
		return // it follows as soon as it hears of the recovery
	}
	if ps.rival.until <= r.now {
		r.cfg.Log.Error("another cluster uses this key, so locks may have had two holders: see `peer status`",
			"ours", r.cluster(), "theirs", theirs, "machine", p.Name)
	}
	ps.rival = sighting{name: p.Name, cluster: theirs, until: r.now.Add(conflictLife)}
	// A leftover node of a dead cluster grants nothing, so it stops nobody.
	if !superseded && p.Serving && theirs < r.cluster() {
		ps.outrankedUntil, ps.yieldUntil = ps.rival.until, ps.rival.until
		if !ps.yielding {
			ps.surveyAt = r.now
		}
	}
}

func (r *Roster) reviewHalt() {
	ps := &r.peers
	if yield := r.now < ps.yieldUntil; yield != ps.yielding {
		ps.yielding, r.changed = yield, true
		if yield {
			r.cfg.Log.Error("this cluster yields to another with the same key: its holders stop, and it grants nothing")
		}
		r.findSelf()
		r.askNow()
	}
}

// meetTwin decides which of two processes is the original: the one with a lease, or else the older.
func (r *Roster) meetTwin(other *hello, session ids.Session) {
	lead := r.now.Sub(r.started) - other.Age
	original := lead > 0
	if lead.Abs() < ageTolerance {
		original = r.cfg.Session < session
	}
	if r.serving() != other.Serving {
		original = r.serving()
	}
	if other.Copy || original && r.peers.twin == "" {
		r.noteTwin(r.cfg.Name)
	} else {
		r.yieldToTwin(other.Name)
	}
}

func (m *twin) handle(r *Roster, _ route) { r.yieldToTwin(m.Name) }

func (r *Roster) yieldToTwin(name string) {
	if r.peers.twin != "" {
		return
	}
	r.peers.twin, r.changed = cmp.Or(name, "another machine"), true
	r.cfg.Log.Error(r.whyNotServing())
	// The records stay: should this be the original after all, a restart puts it back.
	r.raft, r.lead = nil, nil
	r.findSelf()
}

func (r *Roster) noteTwin(name string) {
	if r.peers.copied.until <= r.now {
		r.cfg.Log.Error("a disk image of a machine is running with the same node id, and is kept out", "machine", name)
	}
	r.peers.copied = sighting{name: name, until: r.now.Add(conflictLife)}
}
