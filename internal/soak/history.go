// Package soak runs real peers and clients through random faults, and judges
// the record of when their work really ran.
package soak

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"
)

// grant is what a client was given. Each slot of a pool is a resource of its own.
type grant struct {
	resource string
	host     string
	shared   bool
	fence    int64
}

// turn is the work done under one grant, from its first stroke to its last.
type turn struct {
	grant
	first, last time.Duration
}

func (t turn) String() string {
	return fmt.Sprintf("%s on %s, shared=%v, token %d, from %v to %v", t.resource, t.host, t.shared, t.fence, t.first, t.last)
}

const strokeFormat = "%s %s %t %d %d\n"

// stroke records that work ran at that time. It is one write, so a client that
// is killed leaves every stroke but the one in hand.
func (g grant) stroke(journal io.Writer, at time.Duration) error {
	_, err := fmt.Fprintf(journal, strokeFormat, g.resource, g.host, g.shared, g.fence, at)
	return err
}

// history is each resource's turns, in the order in which they began.
type history map[string][]turn

func readHistory(journal io.Reader) (history, error) {
	turns := map[grant]turn{}
	lines := bufio.NewScanner(journal)
	for lines.Scan() {
		var g grant
		var at time.Duration
		if _, err := fmt.Sscanf(lines.Text()+"\n", strokeFormat, &g.resource, &g.host, &g.shared, &g.fence, &at); err != nil {
			return nil, fmt.Errorf("journal line %q: %w", lines.Text(), err)
		}
		t, seen := turns[g]
		if !seen {
			t = turn{grant: g, first: at}
		}
		t.first, t.last = min(t.first, at), max(t.last, at)
		turns[g] = t
	}
	h := history{}
	for _, t := range slices.SortedFunc(maps.Values(turns), func(a, b turn) int { return cmp.Compare(a.first, b.first) }) {
		h[t.resource] = append(h[t.resource], t)
	}
	return h, lines.Err()
}

// stretch is about how many turns are checked at once. Porcupine's memory grows with its square.
const stretch = 500

// check returns the first turn that no correct lock could have allowed.
func (h history) check() error {
	for _, resource := range slices.Sorted(maps.Keys(h)) {
		for turns := h[resource]; len(turns) > 1; {
			// Stretches meet in an exclusive turn, which is in both. Whatever
			// overlaps or goes backwards across it is also at odds with it.
			end := min(stretch, len(turns)-1)
			for end < len(turns)-1 && turns[end].shared {
				end++
			}
			if !linearizable(turns[:end+1]) {
				return explain(turns[:end+1])
			}
			turns = turns[end:]
		}
	}
	return nil
}

func explain(turns []turn) error {
	bad := sort.Search(len(turns), func(i int) bool { return !linearizable(turns[:i+1]) })
	for _, earlier := range turns[:bad] {
		if !linearizable([]turn{earlier, turns[bad]}) {
			return fmt.Errorf("these turns overlap, or the token did not rise:\n  %v\n  %v", earlier, turns[bad])
		}
	}
	return fmt.Errorf("no correct lock allows this turn: %v", turns[bad])
}

type (
	enter grant
	leave grant
)

// lock is the specification: a readers-writer lock, where each token is above
// that of every earlier turn that it conflicts with.
type lock struct {
	holders            int
	exclusive          bool
	highest, lastWrite int64
}

func (l lock) step(input any) (allowed bool, next lock) {
	g, entering := input.(enter)
	switch {
	case !entering:
		l.holders--
		l.exclusive = false
		return l.holders >= 0, l
	case g.shared:
		allowed = !l.exclusive && g.fence > l.lastWrite
	default:
		allowed = l.holders == 0 && g.fence > l.highest
		l.exclusive, l.lastWrite = true, g.fence
	}
	l.holders++
	l.highest = max(l.highest, g.fence)
	return allowed, l
}

func linearizable(turns []turn) bool {
	var operations []porcupine.Operation
	for _, t := range turns {
		operations = append(operations,
			porcupine.Operation{Input: enter(t.grant), Call: int64(t.first), Return: int64(t.first)},
			porcupine.Operation{Input: leave(t.grant), Call: int64(t.last) + 1, Return: int64(t.last) + 1})
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return lock{} },
		Step: func(state, input, _ any) (bool, any) { return state.(lock).step(input) },
	}, operations)
}
