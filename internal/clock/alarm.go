package clock

import (
	"container/heap"
	"sync"
	"time"
)

// suspendPoll bounds how late an alarm rings after a resume. The runtime's
// timers stop during suspend, so one of them polls while any alarm is set.
const suspendPoll = 20 * time.Millisecond

// Alarm calls a function at an Instant, counting time spent in suspend. It is
// safe for concurrent use.
type Alarm struct {
	ring  func()
	at    Instant
	place int // in the schedule, or -1
}

// NewAlarm returns an alarm that is not set. Alarms ring one after another, so
// ring must not block.
func NewAlarm(ring func()) *Alarm { return &Alarm{ring: ring, place: -1} }

var schedule struct {
	sync.Mutex
	alarms alarmHeap
	timer  *time.Timer
	wake   Instant // when timer fires; 0 if it will not
}

// Set makes the alarm ring once, at or soon after at, instead of when it was to.
func (a *Alarm) Set(at Instant) {
	schedule.Lock()
	defer schedule.Unlock()
	a.at = at
	if a.place < 0 {
		heap.Push(&schedule.alarms, a)
	} else {
		heap.Fix(&schedule.alarms, a.place)
	}
	if schedule.wake == 0 || at < schedule.wake {
		wakeFor(at)
	}
}

// Stop unsets the alarm. A ring that has already begun is not waited for.
func (a *Alarm) Stop() {
	schedule.Lock()
	defer schedule.Unlock()
	if a.place >= 0 {
		heap.Remove(&schedule.alarms, a.place)
	}
}

func wakeFor(at Instant) {
	now := Now()
	wait := min(max(at.Sub(now), 0), suspendPoll)
	schedule.wake = now.Add(wait)
	if schedule.timer == nil {
		schedule.timer = time.AfterFunc(wait, ringDue)
	} else {
		schedule.timer.Reset(wait)
	}
}

func ringDue() {
	schedule.Lock()
	defer schedule.Unlock()
	for now := Now(); len(schedule.alarms) > 0; {
		first := schedule.alarms[0]
		if first.at > now {
			wakeFor(first.at)
			return
		}
		heap.Pop(&schedule.alarms)
		schedule.Unlock()
		first.ring()
		schedule.Lock()
	}
	schedule.wake = 0
}

type alarmHeap []*Alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *alarmHeap) Push(x any) {
	a, _ := x.(*Alarm)
	a.place = len(*h)
	*h = append(*h, a)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	a.place = -1
	return a
}
