package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/peer/peer"
)

const (
	// window is how far back the timeline goes.
	window = 5 * time.Minute
	// instant is about a pixel of the timeline. Shorter holds that follow each other share a span.
	instant = 300 * time.Millisecond

	maxLanes      = 2048
	maxSpans      = 256 // in one lane
	maxLanesShown = 16
)

// timeline is who held what, as far as the events given to it tell. It is not
// safe for concurrent use.
type timeline struct {
	lanes map[laneKey]*lane
	// gaps are the times for which there were no events. The last may be open.
	gaps []interval
}

type laneKey struct {
	name     string
	election bool
}

type lane struct {
	laneKey
	spans   []span // in the order of their grants
	changed time.Time
}

// interval is open while to is zero.
type interval struct{ from, to time.Time }

func (i interval) open() bool { return i.to.IsZero() }

type holdKey struct {
	node  string
	fence peer.Fence
}

// span is one hold, or a run of brief ones.
type span struct {
	interval
	hold    holdKey
	machine string // empty for a run on several machines
	holds   int
}

func (s *span) brief() bool { return !s.open() && (s.holds > 1 || s.to.Sub(s.from) < instant) }

func newTimeline(now time.Time) *timeline {
	return &timeline{lanes: map[laneKey]*lane{}, gaps: []interval{{from: now.Add(-window)}}}
}

func (t *timeline) add(e *peer.Event) {
	key := laneKey{e.Name, e.Type == peer.EventElected || e.Type == peer.EventResigned}
	switch e.Type {
	case peer.EventState:
		t.reconcile(e.Time, e.Listing)
	case peer.EventGrant, peer.EventElected:
		t.begin(e.Time, key, e.Party)
	case peer.EventRelease, peer.EventResigned:
		t.lanes[key].end(e.Time, e.Party)
	case peer.EventMissed, peer.EventStalled:
		t.interrupt(e.Time)
	}
}

// interrupt opens a gap, which the next state closes.
func (t *timeline) interrupt(now time.Time) {
	if t.openGap() == nil {
		t.gaps = append(t.gaps[max(0, len(t.gaps)-maxSpans):], interval{from: now})
	}
}

func (t *timeline) openGap() *interval {
	if n := len(t.gaps); n > 0 && t.gaps[n-1].open() {
		return &t.gaps[n-1]
	}
	return nil
}

// reconcile begins the holds that are new in a listing. Those that it lacks
// end when they were last known of.
func (t *timeline) reconcile(now time.Time, listing *peer.Listing) {
	lastKnown := now
	if gap := t.openGap(); gap != nil {
		lastKnown, gap.to = gap.from, now
	}
	held := map[holdKey]bool{}
	for election, locks := range map[bool][]peer.Lock{false: listing.Locks, true: listing.Elections} {
		for _, lock := range locks {
			for _, p := range lock.Holders {
				held[holdKey{p.Node, p.Fence}] = true
				t.begin(now, laneKey{lock.Name, election}, &p)
			}
		}
	}
	for _, l := range t.lanes {
		for i := range l.spans {
			if s := &l.spans[i]; s.open() && !held[s.hold] {
				s.to = slices.MaxFunc([]time.Time{s.from, lastKnown}, time.Time.Compare)
			}
		}
	}
}

func (t *timeline) begin(now time.Time, key laneKey, p *peer.Party) {
	l := t.lanes[key]
	if l == nil {
		if len(t.lanes) >= maxLanes {
			for _, stale := range t.byRecency()[maxLanes*3/4:] {
				delete(t.lanes, stale.laneKey)
			}
		}
		l = &lane{laneKey: key}
		t.lanes[key] = l
	}
	if i := l.find(p); i >= 0 {
		l.spans[i].to = time.Time{} // a state that lacked it was incomplete
		return
	}
	if len(l.spans) == maxSpans {
		oldest := max(0, slices.IndexFunc(l.spans, func(s span) bool { return !s.open() }))
		l.spans = slices.Delete(l.spans, oldest, oldest+1)
	}
	l.changed = now.Add(-p.Age.Duration())
	l.spans = append(l.spans, span{from: l.changed, hold: holdKey{p.Node, p.Fence}, machine: p.Machine, holds: 1})
}

func (l *lane) find(p *peer.Party) int {
	return slices.IndexFunc(l.spans, func(s span) bool { return s.hold == holdKey{p.Node, p.Fence} })
}

func (l *lane) end(now time.Time, p *peer.Party) {
	if l == nil {
		return
	}
	i := l.find(p)
	if i < 0 {
		return
	}
	s := &l.spans[i]
	s.to, l.changed = now, now
	if i == 0 || !s.brief() {
		return
	}
	if run := &l.spans[i-1]; run.brief() && s.from.Sub(run.to) < instant {
		if run.to, run.holds = now, run.holds+1; run.machine != s.machine {
			run.machine = ""
		}
		l.spans = slices.Delete(l.spans, i, i+1)
	}
}

// byRecency puts elections first, and then the lanes that changed last.
func (t *timeline) byRecency() []*lane {
	return slices.SortedFunc(maps.Values(t.lanes), func(a, b *lane) int {
		return cmp.Or(electionsFirst(a.election, b.election), b.changed.Compare(a.changed), cmp.Compare(a.name, b.name))
	})
}

func electionsFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// forget drops what has left the window.
func (t *timeline) forget(now time.Time) {
	past := func(i interval) bool { return !i.open() && now.Sub(i.to) > window }
	t.gaps = slices.DeleteFunc(t.gaps, past)
	maps.DeleteFunc(t.lanes, func(_ laneKey, l *lane) bool {
		l.spans = slices.DeleteFunc(l.spans, func(s span) bool { return past(s.interval) })
		return len(l.spans) == 0
	})
}

// chart is a timeline as the dashboard gets it.
type chart struct {
	Window peer.Seconds `json:"window_seconds"`
	// Matching counts the lanes that match, of which Lanes has the liveliest.
	Matching int         `json:"matching"`
	Lanes    []chartLane `json:"lanes"`
	Gaps     []chartBar  `json:"gaps"`
}

type chartLane struct {
	Name     string     `json:"name"`
	Election bool       `json:"election"`
	Bars     []chartBar `json:"bars"`
}

// chartBar has its times in seconds ago, so that the browser's clock does not matter.
type chartBar struct {
	From    peer.Seconds `json:"from"`
	To      peer.Seconds `json:"to"`
	Machine string       `json:"machine,omitempty"`
	Holds   int          `json:"holds,omitempty"`
}

// chart covers the names that contain search, in either case.
func (t *timeline) chart(now time.Time, search string) chart {
	t.forget(now)
	ago := func(at time.Time) peer.Seconds { return peer.Seconds(now.Sub(at).Milliseconds()) / 1000 }
	bar := func(i interval, openUntil time.Time) chartBar {
		return chartBar{From: ago(i.from), To: min(ago(i.from), ago(cmp.Or(i.to, openUntil)))}
	}
	c := chart{Window: peer.Seconds(window.Seconds()), Lanes: []chartLane{}, Gaps: []chartBar{}}
	for _, gap := range t.gaps {
		c.Gaps = append(c.Gaps, bar(gap, now))
	}
	lastKnown := now
	if gap := t.openGap(); gap != nil {
		lastKnown = gap.from
	}
	search = strings.ToLower(search)
	lanes := slices.DeleteFunc(t.byRecency(), func(l *lane) bool { return !strings.Contains(strings.ToLower(l.name), search) })
	c.Matching = len(lanes)
	for _, l := range lanes[:min(len(lanes), maxLanesShown)] {
		shown := chartLane{Name: l.name, Election: l.election}
		for _, s := range l.spans {
			b := bar(s.interval, lastKnown)
			b.Machine, b.Holds = s.machine, s.holds
			shown.Bars = append(shown.Bars, b)
		}
		c.Lanes = append(c.Lanes, shown)
	}
	slices.SortFunc(c.Lanes, func(a, b chartLane) int {
		return cmp.Or(electionsFirst(a.Election, b.Election), cmp.Compare(a.Name, b.Name))
	})
	return c
}
