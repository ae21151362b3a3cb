package inspect

import (
	"reflect"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
)

var sample = message{kind: answer, survey: 7, stamp: 9, count: 3, text: "a*", entries: []locks.Entry{{
	Name: "a", Election: true, Mode: ids.SlotsMode(3), Slot: 2, Hold: ids.Hold{Node: 5, Fence: 6}, Machine: "lab",
	Arrival: 4, Age: time.Second, Owner: api.Caller{User: "ci", PID: 8, Program: "make"}, Note: "n", Rank: -1, Value: "v", Booking: true,
}}}

func roundTrip(t *testing.T, m message) {
	r := codec.NewReader(m.append(nil))
	if got := readMessage(&r); r.Done() != nil || !reflect.DeepEqual(got, m) {
		t.Errorf("%+v became %+v", m, got)
	}
}

func TestEveryFieldCrossesTheWire(t *testing.T) { roundTrip(t, sample) }

func FuzzReadMessage(f *testing.F) {
	f.Add(sample.append(nil))
	f.Add((&message{kind: evict}).append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := codec.NewReader(b)
		if m := readMessage(&r); r.Done() == nil {
			roundTrip(t, m)
		}
	})
}
