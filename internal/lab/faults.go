package lab

import (
	"fmt"
	"strings"
)

// faults are what the switch drops. Hosts get no sign of them but the silence.
type faults struct {
	cuts        []cut
	lossPercent int
	noMulticast bool
}

type cut struct{ from, to *Host }

// CutOneWay drops everything that from sends to to.
func (l *Lab) CutOneWay(from, to *Host) error {
	return l.alter(func(f *faults) { f.cuts = append(f.cuts, cut{from, to}) })
}

// Partition drops everything between the two sides. A host on neither reaches both.
func (l *Lab) Partition(side, other []*Host) error {
	return l.alter(func(f *faults) {
		for _, a := range side {
			for _, b := range other {
				f.cuts = append(f.cuts, cut{a, b}, cut{b, a})
			}
		}
	})
}

// Heal undoes every cut and partition.
func (l *Lab) Heal() error { return l.alter(func(f *faults) { f.cuts = nil }) }

// SetLoss drops that share of all frames at random, in each direction.
func (l *Lab) SetLoss(percent int) error {
	return l.alter(func(f *faults) { f.lossPercent = percent })
}

// SetMulticast says whether multicast and broadcast UDP cross the switch. ARP
// and neighbour discovery always do.
func (l *Lab) SetMulticast(works bool) error {
	return l.alter(func(f *faults) { f.noMulticast = !works })
}

// alter changes the faults and replaces the switch's rules in one step.
func (l *Lab) alter(change func(*faults)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.faults)
	var rules strings.Builder
	for _, c := range l.faults.cuts {
		fmt.Fprintf(&rules, "iifname %q oifname %q drop\n", c.from.port(), c.to.port())
	}
	if l.faults.noMulticast {
		rules.WriteString("meta pkttype { multicast, broadcast } meta l4proto udp drop\n")
	}
	if l.faults.lossPercent > 0 {
		fmt.Fprintf(&rules, "numgen random mod 100 <= %d drop\n", l.faults.lossPercent-1)
	}
	const script = `table bridge faults
delete table bridge faults
table bridge faults {
chain forward {
type filter hook forward priority 0
%s}
}`
	return feed(l.net, fmt.Sprintf(script, &rules), "nft", "-f", "-")
}
