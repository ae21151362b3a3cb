package demo

import (
	"slices"

	"github.com/peer/peer"
)

// causalOrder merges the machines' separate accounts into one in which nothing
// comes before its cause. Lamport times alone will not do: a reply may carry
// the same time as its request.
type causalOrder struct {
	// inFlight counts the messages sent and not yet received, by sender and receiver.
	inFlight map[[2]string]int
}

// sort keeps each machine's own order. It leaves out receipts, since an arrow shows both ends.
func (o *causalOrder) sort(seen []sighting) []sighting {
	if o.inFlight == nil {
		o.inFlight = map[[2]string]int{}
	}
	var accounts [machines][]sighting
	for _, each := range seen {
		accounts[each.machine] = append(accounts[each.machine], each)
	}
	var sorted []sighting
	for range seen {
		m := o.pick(&accounts)
		next := accounts[m][0]
		accounts[m] = accounts[m][1:]
		switch message := next.Message; {
		case message == nil:
		case message.Sent:
			o.inFlight[link(message)]++
		default:
			o.inFlight[link(message)] = max(o.inFlight[link(message)]-1, 0)
			continue
		}
		sorted = append(sorted, next)
	}
	return sorted
}

func link(m *peer.Message) [2]string { return [2]string{m.From, m.To} }

// pick chooses the machine whose next event goes first.
func (o *causalOrder) pick(accounts *[machines][]sighting) int {
	var candidates []int
	for m, account := range accounts {
		if len(account) > 0 {
			candidates = append(candidates, m)
		}
	}
	return slices.MinFunc(candidates, func(a, b int) int { return o.delay(&accounts[a][0]) - o.delay(&accounts[b][0]) })
}

// delay ranks an event by how late it should go. Receipts go last, so that a
// broadcast is drawn whole before its replies, and very last if their sending is not yet drawn.
func (o *causalOrder) delay(s *sighting) int {
	switch {
	case s.Type == peer.EventRelease || s.Type == peer.EventResigned:
		return 0
	case s.Message == nil:
		return 2
	case s.Message.Sent:
		return 1
	case o.inFlight[link(s.Message)] > 0:
		return 3
	}
	return 4
}
