package engine

import (
	"cmp"
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// Status describes this peer and its view.
func (e *Engine) Status(now clock.Instant) api.Status {
	s := api.Status{
		Name: e.config.Name, Node: e.config.Node.String(), Lease: api.InSeconds(e.config.Lease),
		Ready: e.table.Ready(now), Counters: e.counters(),
		Members: []api.Member{}, Absent: []api.Member{}, Warnings: append(append([]string{}, e.roster.Warnings()...), e.keyWarnings()...),
	}
	switch {
	case s.Ready:
	case e.stopping:
		s.Reason = "this peer is stopping"
	case e.table.Leased(now):
		s.Reason = "the view is changing: waiting for every member to enter it"
	default:
		s.Reason = e.table.NoQuorum().Error()
	}
	if view := e.roster.View(); view != nil {
		e.describeView(&s, view)
	}
	return s
}

func (e *Engine) describeView(s *api.Status, view *roster.View) {
	s.Cluster, s.Epoch, s.Coordinator = view.Cluster.String(), view.Epoch, view.Coordinator().Name
	present := map[ids.Node]bool{}
	for _, m := range view.Members {
		present[m.Node] = true
		member := api.Member{Name: m.Name, Node: m.Node.String(), Rank: m.Rank, Voter: view.IsVoter(m.Node), Self: m.Session == e.config.Session}
		if link, ok := e.wire.Link(m.Session); ok {
			member.Relayed, member.RoundTrip = link.Relayed, api.InSeconds(link.RoundTrip)
			if link.Addr.IsValid() {
				member.Address = link.Addr.String()
			}
		}
		s.Members = append(s.Members, member)
	}
	for _, v := range view.Voters {
		if v.Node == e.roster.Leader() {
			s.RosterLeader = v.Name
		}
		if !present[v.Node] {
			s.Absent = append(s.Absent, api.Member{Name: v.Name, Node: v.Node.String(), Rank: v.Rank, Voter: true, Self: v.Node == e.config.Node})
		}
	}
	byName := func(a, b api.Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node)) }
	slices.SortFunc(s.Members, byName)
	slices.SortFunc(s.Absent, byName)
}

func (e *Engine) counters() api.Counters {
	stats := e.wire.Stats()
	grants, lost := e.table.Counts()
	return api.Counters{
		PacketsSent: stats.Sent, PacketsReceived: stats.Received, PacketsDropped: stats.Dropped,
		Retransmissions: stats.Retransmitted, Grants: grants, LostHolds: lost,
	}
}

// Policies lists the cluster's policies.
func (e *Engine) Policies() []api.Policy {
	policies := []api.Policy{}
	if view := e.roster.View(); view != nil {
		policies = append(policies, view.Policies...)
	}
	return policies
}

// Leads reports whether a candidate on this peer leads the election called name.
func (e *Engine) Leads(now clock.Instant, name string) bool {
	e.now = now
	return e.table.Leads(now, name)
}
