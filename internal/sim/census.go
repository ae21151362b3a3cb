package sim

import (
	"slices"

	"github.com/peer/peer/internal/api"
)

// Situation is something hard that random runs are meant to reach.
type Situation string

// The situations.
const (
	VoterChange      Situation = "voter change"
	LeaderChange     Situation = "Raft leader change"
	ViewChange       Situation = "view change under a hold"
	Reclaim          Situation = "reclaim after a restart"
	Relaying         Situation = "relaying"
	DriftingDeadline Situation = "deadline on a drifting clock"
	BareMajority     Situation = "progress with machines still away"
)

// Reached is the set of situations that have come about.
func (w *World) Reached() map[Situation]bool { return w.reached }

func (w *World) reach(s Situation, reached bool) {
	if reached {
		w.reached[s] = true
	}
}

// census looks at every peer from time to time, until the calm.
func (r *run) census(last map[*Machine]api.Status) {
	for _, m := range r.machines {
		s := m.Status()
		if r.cluster == "" {
			r.cluster = s.Cluster
		}
		if s.Cluster != "" && s.Cluster != r.cluster {
			r.failf("two clusters were founded%s", r.describe())
		}
		if !s.Ready {
			continue
		}
		r.reach(Relaying, relays(s))
		if before, seen := last[m]; seen {
			r.reach(VoterChange, !slices.Equal(voters(before), voters(s)))
			r.reach(LeaderChange, before.RosterLeader != s.RosterLeader && before.RosterLeader != "" && s.RosterLeader != "")
		}
		r.reach(ViewChange, slices.ContainsFunc(m.clients, func(c *Client) bool { return c.Holding() && c.Grant.Fence.Epoch() < s.Epoch }))
		last[m] = s
	}
	r.After(r.leases(0.5), r.unlessCalm(func() { r.census(last) }))
}

func (r *run) noteFounders(m *Machine) {
	if r.founders == nil {
		r.founders = voters(m.Status())
	}
}

func relays(s api.Status) bool {
	return slices.ContainsFunc(s.Members, func(m api.Member) bool { return m.Relayed })
}

// voters lists their node ids, in order.
func voters(s api.Status) (nodes []string) {
	for _, m := range slices.Concat(s.Members, s.Absent) {
		if m.Voter {
			nodes = append(nodes, m.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}
