package api

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestCheckNamesTheFault(t *testing.T) {
	for want, spec := range map[string]Spec{
		"empty":        {},
		"256 bytes":    {Name: strings.Repeat("x", MaxName+1)},
		"not text":     {Name: "a\x00b"},
		"twice":        {Kind: All, Set: []string{"a", "b", "a"}},
		"0 names":      {Kind: Any},
		"1025 slots":   {Name: "a", Slots: MaxSlots + 1},
		"combined":     {Name: "a", Slots: 2, Shared: true},
		"an election":  {Kind: Election, Name: "a", Try: true},
		"to elections": {Name: "a", NoPreempt: true},
		"ttl of -1s":   {Name: "a", TTL: -time.Second},
		"has no ttl":   {Name: "a", Book: true, TTL: time.Minute},
		"ten years":    {Name: "a", Book: true, For: MaxBooking + 1},
		"the note":     {Name: "a", Note: strings.Repeat("x", MaxText+1)},
	} {
		if err := spec.Check(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
	atLimits := Spec{Name: strings.Repeat("x", MaxName), Slots: MaxSlots, TTL: MaxTTL, Note: strings.Repeat("x", MaxText)}
	if err := atLimits.Check(); err != nil {
		t.Error(err)
	}
}
