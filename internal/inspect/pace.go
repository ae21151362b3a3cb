package inspect

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
)

// Surveys run on the thread that keeps the lease, so large ones take turns, with
// rests between. The costs are a few times what the work takes, with its encoding.
const (
	costToMatch  = 200 * time.Nanosecond
	costToReport = 3 * time.Microsecond
	costToShow   = 10 * time.Microsecond
	// burst is how much work may be done with no rest.
	burst = 20 * time.Millisecond

	// MaxQueued is how many listings may wait for their turn.
	MaxQueued = 1024
)

// budget is when the work done so far will have been rested for.
type budget clock.Instant

func (b budget) next() clock.Instant { return max(clock.Instant(b).Add(-burst), 1) }

func (b *budget) spend(now clock.Instant, cost time.Duration) {
	*b = budget(max(clock.Instant(*b), now).Add(cost))
}

// question is another member's query that waits for its turn.
type question struct {
	from    ids.Session
	survey  surveyID
	pattern string
	expires clock.Instant
}

// Swamped reports whether MaxQueued surveys are waiting.
func (in *Inspector) Swamped() bool { return len(in.queued)+len(in.surveys) >= MaxQueued }

// scanInTurn answers questions, and then starts surveys, while the budget lasts.
func (in *Inspector) scanInTurn(now clock.Instant) {
	for len(in.questions) > 0 && now >= in.scans.next() {
		q := in.questions[0]
		in.questions = in.questions[1:]
		if now < q.expires {
			in.send(q.from, message{kind: answer, survey: q.survey, entries: in.scan(now, q.pattern)})
		}
	}
	// Results that cannot be shown yet would only pile up.
	for len(in.queued) > 0 && now >= max(in.scans.next(), in.shows.next()) {
		s := in.queued[0]
		in.queued = slices.Delete(in.queued, 0, 1)
		in.start(now, s)
	}
}

func (in *Inspector) scan(now clock.Instant, pattern string) []locks.Entry {
	match, cost := matcher(pattern), time.Duration(0)
	entries := in.table.Entries(now, func(name string) bool {
		cost += costToMatch
		return match(name)
	})
	in.scans.spend(now, cost+time.Duration(len(entries))*costToReport)
	return entries
}
