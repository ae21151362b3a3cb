package daemon

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/inspect"
	"github.com/peer/peer/internal/local"
)

// Ask implements local.Peer.
func (d *Daemon) Ask(ctx context.Context, caller *api.Caller, q local.Query) (local.Answer, error) {
	if err := ctx.Err(); err != nil {
		return local.Answer{}, err
	}
	if !d.enter() {
		return local.Answer{}, d.errHalted()
	}
	var answer local.Answer
	var found *inspect.Findings
	answered := make(chan error, 1)
	switch q.Topic {
	case local.TopicStatus, local.TopicNetwork:
		answer.Status = d.engine.Status(d.now)
		answered <- nil
	case local.TopicPolicies:
		answer.Policies = append([]api.Policy{}, d.engine.Policies()...)
		answered <- nil
	case local.TopicLeads:
		answer.Leads = d.engine.Leads(d.now, q.Name)
		answered <- nil
	case local.TopicLocks:
		d.engine.List(d.now, q.Filter, func(f *inspect.Findings, err error) {
			found = f
			answered <- err
		})
	case local.TopicChange:
		d.engine.Do(d.now, q.Op, caller, func(err error) { answered <- err })
	default:
		answered <- api.Errorf(api.ErrInvalid, "this peer cannot be asked about %q: upgrade it", q.Topic)
	}
	d.leave()

	var err error
	select {
	case err = <-answered:
	case <-ctx.Done():
		if len(answered) == 0 {
			return local.Answer{}, ctx.Err()
		}
		err = <-answered
	case <-d.halted:
		// A leave is answered just before it halts the peer.
		if len(answered) == 0 {
			return local.Answer{}, d.errHalted()
		}
		err = <-answered
	}
	switch q.Topic {
	case local.TopicLocks:
		if err == nil {
			answer.Listing = found.Listing()
		}
	case local.TopicStatus:
		addDiscovery(&answer.Status, d.discovery.Report())
	case local.TopicNetwork:
		answer.Network = d.discovery.Report()
		addDiscovery(&answer.Status, answer.Network)
	}
	return answer, err
}

// addDiscovery completes the engine's status with what only discovery knows.
func addDiscovery(status *api.Status, report discovery.Report) {
	status.Warnings = append(slices.Clip(status.Warnings), report.Warnings()...)
	status.Members = slices.Clone(status.Members)
	for i := range status.Members {
		if status.Members[i].Self {
			status.Members[i].Address = ownAddress(report, status.Members)
		}
	}
	status.Counters.PacketsDropped += report.Junk
	if !status.Ready && report.Peers == 0 && len(report.OtherKeys) > 0 {
		status.Reason = fmt.Sprintf("the only peers heard, such as %v, have another cluster key: copy the same key file to every machine, or the new one if the key was rotated while this machine was off", report.OtherKeys[0])
	}
}

// ownAddress picks, of this machine's addresses, the one most like another member's.
func ownAddress(report discovery.Report, members []api.Member) string {
	var other netip.AddrPort
	for _, m := range members {
		if other, _ = netip.ParseAddrPort(m.Address); other.IsValid() {
			break
		}
	}
	best, bestBits := "", -1
	for _, link := range report.Interfaces {
		for _, addr := range link.Addresses {
			if bits := commonBits(addr, other.Addr()); link.PassedOver == "" && bits > bestBits {
				best, bestBits = netip.AddrPortFrom(addr, report.Port).String(), bits
			}
		}
	}
	return best
}

func commonBits(a, b netip.Addr) int {
	bits := a.BitLen()
	for bits > 0 && !netip.PrefixFrom(a, bits).Contains(b.WithZone("")) {
		bits--
	}
	return bits
}
