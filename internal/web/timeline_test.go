package web

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peer/peer"
)

// story tells a timeline of events at whole and fractional seconds.
type story struct{ *timeline }

func at(second float64) time.Time { return time.Unix(1e9, 0).Add(peer.Seconds(second).Duration()) }

func party(machine string, fence int) peer.Party {
	return peer.Party{Machine: machine, Node: machine, Fence: peer.Fence(fence)}
}

func newStory() story {
	s := story{newTimeline(at(0))}
	s.state(0)
	return s
}

func (s story) state(second float64, holders ...peer.Party) {
	s.add(&peer.Event{Time: at(second), Type: peer.EventState, Listing: &peer.Listing{Locks: []peer.Lock{{Name: "x", Holders: holders}}}})
}

func (s story) held(name string, p peer.Party, from, to float64) {
	s.add(&peer.Event{Time: at(from), Type: peer.EventGrant, Name: name, Party: &p})
	s.add(&peer.Event{Time: at(to), Type: peer.EventRelease, Name: name, Party: &p})
}

func (s story) shows(t *testing.T, second float64, want ...chartBar) {
	t.Helper()
	if got := s.chart(at(second), "X").Lanes[0].Bars; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTimelineJoinsBriefHolds(t *testing.T) {
	s := newStory()
	s.held("x", party("a", 1), 1, 3)
	s.held("x", party("a", 2), 3, 3.125)
	s.held("x", party("a", 3), 3.125, 3.25)
	s.held("x", party("a", 4), 5, 5.125)
	s.held("x", party("b", 5), 5.125, 5.25)
	s.shows(t, 10, chartBar{9, 7, "a", 1}, chartBar{7, 6.75, "a", 2}, chartBar{5, 4.75, "", 2})
	if c := s.chart(at(400), ""); len(c.Lanes)+len(c.Gaps) > 0 {
		t.Errorf("past the window there is still %+v", c)
	}
}

func TestTimelineClaimsNothingAboutAGap(t *testing.T) {
	s := newStory()
	stays, goes := party("a", 1), party("b", 2)
	stays.Age = 4
	s.state(1, stays, goes)
	s.add(&peer.Event{Time: at(2), Type: peer.EventStalled})
	s.shows(t, 5, chartBar{8, 3, "a", 1}, chartBar{4, 3, "b", 1})
	s.state(6, stays)
	s.shows(t, 10, chartBar{13, 0, "a", 1}, chartBar{9, 8, "b", 1})
	if gaps := s.chart(at(10), "").Gaps; gaps[len(gaps)-1] != (chartBar{From: 8, To: 4}) {
		t.Errorf("the gaps are %+v", gaps)
	}
}

func TestTimelineIsBounded(t *testing.T) {
	s := newStory()
	for i := range 2 * maxLanes {
		s.held(fmt.Sprint("n", i), party("a", i), 1, 2)
		s.held("x", party("a", i), 2, 3)
	}
	if len(s.lanes) > maxLanes || len(s.lanes[laneKey{name: "x"}].spans) != maxSpans || len(s.chart(at(4), "").Lanes) != maxLanesShown {
		t.Errorf("%d lanes are kept", len(s.lanes))
	}
}

func TestRecorderWatchesOnlyWhenWantedAndCheap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var watching atomic.Bool
		events := make(chan peer.Event)
		r := newRecorder(func(ctx context.Context, _ peer.Filter) iter.Seq2[peer.Event, error] {
			return func(yield func(peer.Event, error) bool) {
				watching.Store(true)
				defer watching.Store(false)
				for more := true; more; {
					select {
					case e := <-events:
						more = yield(e, nil)
					case <-ctx.Done():
						more = yield(peer.Event{}, ctx.Err())
					}
				}
			}
		})
		go r.run(t.Context())
		after := func(d time.Duration, want bool) {
			t.Helper()
			time.Sleep(d)
			if synctest.Wait(); watching.Load() != want {
				t.Fatalf("want watching to be %v", want)
			}
		}
		after(time.Hour, false)
		r.chart("")
		after(0, true)
		for range eventBudget + 1 {
			events <- peer.Event{Time: time.Now(), Type: peer.EventJoined}
		}
		after(0, false)
		after(recorderRest, true)
		r.chart("")
		after(window-time.Second, true)
		after(2*time.Second, false)
		r.chart("")
		after(0, true)
	})
}
