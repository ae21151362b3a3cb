package election

import (
	"container/heap"

	"github.com/peer/peer/internal/clock"
)

// noTimer is the timer position of a campaign that has no deadline.
const noTimer = -1

// timers is a heap of the campaigns that have a deadline, soonest first.
type timers []*campaign

func (t *timers) set(c *campaign, deadline clock.Instant) {
	t.stop(c)
	c.deadline = deadline
	heap.Push(t, c)
}

func (t *timers) stop(c *campaign) {
	if c.timer != noTimer {
		heap.Remove(t, c.timer)
	}
}

// Len implements heap.Interface.
func (t *timers) Len() int { return len(*t) }

// Less implements heap.Interface.
func (t *timers) Less(i, j int) bool { return (*t)[i].deadline < (*t)[j].deadline }

// Swap implements heap.Interface.
func (t *timers) Swap(i, j int) {
	s := *t
	s[i], s[j] = s[j], s[i]
	s[i].timer, s[j].timer = i, j
}

// Push implements heap.Interface.
func (t *timers) Push(v any) {
	if c, ok := v.(*campaign); ok {
		c.timer = len(*t)
		*t = append(*t, c)
	}
}

// Pop implements heap.Interface.
func (t *timers) Pop() any {
	s, last := *t, len(*t)-1
	c := s[last]
	c.timer, s[last], *t = noTimer, nil, s[:last]
	return c
}
