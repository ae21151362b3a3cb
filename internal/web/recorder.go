package web

import (
	"context"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/peer/peer"
)

// A watch makes every member report each grant, so the recorder gives it up
// for a while when it sees more than eventBudget events in a second.
const (
	eventBudget  = 2000
	recorderRest = 10 * time.Second
)

type watchFunc func(context.Context, peer.Filter) iter.Seq2[peer.Event, error]

// recorder keeps a timeline, from the first request for it until a window after the last.
type recorder struct {
	watch  watchFunc
	wanted chan struct{}

	mu       sync.Mutex
	timeline *timeline // nil while nobody looks
	asked    time.Time
}

func newRecorder(watch watchFunc) *recorder {
	return &recorder{watch: watch, wanted: make(chan struct{}, 1)}
}

func (r *recorder) serve(w http.ResponseWriter, request *http.Request) error {
	return answer(w, http.StatusOK, r.chart(request.FormValue("search")))
}

func (r *recorder) chart(search string) chart {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = time.Now()
	if r.timeline == nil {
		r.timeline = newTimeline(r.asked)
		r.wanted <- struct{}{} // run took the last before it dropped that timeline
	}
	return r.timeline.chart(r.asked, search)
}

func (r *recorder) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wanted:
			r.recordWhileWanted(ctx)
		}
	}
}

func (r *recorder) recordWhileWanted(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var recording sync.WaitGroup
	defer recording.Wait()
	defer cancel()
	r.mu.Lock()
	t := r.timeline
	r.mu.Unlock()
	recording.Go(func() {
		for r.record(ctx, t); sleep(ctx, recorderRest); {
			r.record(ctx, t)
		}
	})
	for left := window; left > 0 && sleep(ctx, left); {
		r.mu.Lock()
		if left = window - time.Since(r.asked); left <= 0 {
			r.timeline = nil
		}
		r.mu.Unlock()
	}
}

// record feeds t until the watch ends or goes over its budget.
func (r *recorder) record(ctx context.Context, t *timeline) {
	var second time.Time
	count := 0
	for event, err := range r.watch(ctx, peer.Filter{}) {
		if event.Time.Sub(second) >= time.Second {
			second, count = event.Time, 0
		}
		if count++; err != nil || count > eventBudget {
			break
		}
		r.mu.Lock()
		t.add(&event)
		r.mu.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.interrupt(time.Now())
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
