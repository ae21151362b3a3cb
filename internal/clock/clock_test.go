package clock

import (
	"slices"
	"sync"
	"testing"
	"time"
)

func TestNowNeverGoesBackAndTracksTheSystemClock(t *testing.T) {
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			last := Now()
			for end := last.Add(5 * offsetLife); last < end; {
				now := Now()
				if now < last {
					t.Errorf("the clock went back by %v", last.Sub(now))
					return
				}
				last = now
			}
		})
	}
	readers.Wait()

	before, now, after := systemNow().Add(simulated), Now(), systemNow().Add(simulated)
	if now < before.Add(-10*time.Millisecond) || now > after.Add(time.Millisecond) {
		t.Errorf("Now is %d, outside the system's %d to %d", now, before, after)
	}
}

// shiftCalibration leaves things as they would be if, since the last reading,
// the wall clock and the system clock had jumped and the runtime's had not.
func shiftCalibration(wall, system time.Duration) {
	Now()
	c := *calibrated.Load()
	c.wall -= int64(wall)
	c.instant = c.instant.Add(-system)
	calibrated.Store(&c)
}

func TestResumeIsSeenAtTheNextReading(t *testing.T) {
	before := Now()
	shiftCalibration(time.Minute, time.Minute)
	if now := Now(); now < before.Add(-time.Second) {
		t.Errorf("the reading misses %v of suspend", before.Sub(now))
	}
}

func TestWallClockStepsChangeNothing(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		before := Now()
		shiftCalibration(step, 0)
		if moved := Now().Sub(before); moved < 0 || moved > time.Minute {
			t.Errorf("a step of %v moved the clock by %v", step, moved)
		}
	}
}

func TestAlarmsRingInOrderUnlessStopped(t *testing.T) {
	rung := make(chan int, 4)
	start := Now().Add(time.Hour)
	alarms := make([]*Alarm, 4)
	for i := range alarms {
		alarms[i] = NewAlarm(func() { rung <- i })
		alarms[i].Set(start.Add(time.Duration(i) * time.Second))
	}
	alarms[0].Set(start.Add(time.Minute))
	alarms[2].Stop()
	select {
	case i := <-rung:
		t.Fatalf("alarm %d rang an hour early", i)
	case <-time.After(3 * suspendPoll):
	}

	SimulateSuspend(2 * time.Hour)
	var order []int
	for range 3 {
		select {
		case i := <-rung:
			order = append(order, i)
		case <-time.After(10 * time.Second):
			t.Fatalf("only %v rang after the suspend", order)
		}
	}
	if want := []int{1, 3, 0}; !slices.Equal(order, want) {
		t.Errorf("rang %v, want %v", order, want)
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}
