package roster

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/peer/peer/internal/ids"
)

// Leader is the voter that renews leases, or zero if none is known to.
func (r *Roster) Leader() ids.Node {
	if r.lead != nil {
		return r.cfg.Node
	}
	if !r.serving() {
		return 0
	}
	for _, m := range r.state.Members {
		if m.Session == r.me.leader {
			return m.Node
		}
	}
	return 0
}

// Reason is for a caller that finds the lease missing: it says why, and the next step.
func (r *Roster) Reason() string { return r.whyNotServing() }

func (r *Roster) whyNotServing() string {
	s := r.state
	switch {
	case r.peers.twin != "":
		return fmt.Sprintf("this machine was started from a disk image of %q, which is running with the same node id: stop this peer, empty its data directory and start it again", r.peers.twin)
	case r.peers.yielding:
		return "another cluster uses the same key, and this one has stopped for it: give one of them a new key, or empty this cluster's data directories so that its machines join the other"
	case r.me.leaving:
		return "this peer is stopping: start it again to rejoin"
	case r.cluster() == 0:
		return r.whyNotFounded()
	case s == nil:
		return "no quorum: no voter of this machine's cluster answers; start a majority of the voters, or check the network with `peer doctor`"
	case s.Epoch >= ids.MaxEpoch:
		return "the cluster has used up its fencing tokens: found a new one"
	case len(s.Members) == 0 && r.Uptime(r.now) < s.closedUntil:
		left := (s.closedUntil - r.Uptime(r.now)).Truncate(time.Second) + time.Second
		return fmt.Sprintf("recovering: holders in the old cluster get up to %v more to stop; wait", left)
	case r.me.self == 0 && len(s.Members) >= MaxMembers:
		return fmt.Sprintf("the cluster has its limit of %d members: stop one to make room", MaxMembers)
	}
	if r.me.self == 0 && (r.lead != nil || r.raft != nil && r.raft.leader != 0) {
		return "joining the cluster, which takes up to one lease after a restart: wait"
	}
	names := make([]string, len(s.Voters))
	for i, v := range s.Voters {
		names[i] = strconv.Quote(v.Name)
	}
	return fmt.Sprintf("no quorum: this machine needs to reach %d of the voters %s; start them or repair the network, or use `peer recover` if they are gone for good",
		len(names)/2+1, strings.Join(names, ", "))
}

func (r *Roster) whyNotFounded() string {
	if plan := r.founder.pledge; plan != nil && plan.Proposer != r.cfg.Node {
		return fmt.Sprintf("no quorum yet: node %v began to found the cluster and has not finished; start it again, or empty the data directories and start afresh", plan.Proposer)
	}
	if r.cfg.Expect == 0 {
		return "no quorum: no cluster has been found; start its machines, give one's address with --join, or found a new one with --expect"
	}
	return fmt.Sprintf("no quorum yet: %d of %d expected machines found; start the rest with the same key and --expect %d",
		min(len(r.cofounders())+1, r.cfg.Expect), r.cfg.Expect, r.cfg.Expect)
}

// Warnings lists what an operator should know, each with its next step.
func (r *Roster) Warnings() []string {
	var all []string
	warn := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if rival := r.peers.rival; r.now < rival.until {
		warn("%q is in another cluster (%v) with the same key, so a lock may have had two holders: give one cluster a new key, or empty its data directories", rival.name, rival.cluster)
	}
	if copied := r.peers.copied; r.now < copied.until {
		warn("a copy of %q is running with the same node id and is kept out: empty the copy's data directory", copied.name)
	}
	for _, p := range r.peers.list {
		if r.cluster() == 0 && p.Expect != 0 && r.cfg.Expect != 0 && p.Expect != r.cfg.Expect {
			warn("%q expects %d machines and this one %d: give all of them the same --expect", p.Name, p.Expect, r.cfg.Expect)
			break
		}
	}
	s := r.state
	if s == nil || r.Halted() || r.me.leaving {
		return all
	}
	if !r.serving() {
		// The view is stale, so only silence tells which voters are missing.
		patience := surveyEvery * time.Duration(4+len(r.peers.list)*r.peers.surveysToATurn()/surveySize)
		for _, v := range s.Voters {
			if b := r.peers.bindings[v.Node]; v.Node != r.cfg.Node && (b == nil || b.heard == 0 || r.now.Sub(b.heard) > patience) {
				warn("voter %q does not answer: start it, or repair the network to it", v.Name)
			}
		}
		return all
	}
	if len(s.Voters) == 1 && len(s.Members) == 2 {
		warn("%q is the sole voter, so nothing is granted without it: any third machine cures that", s.Voters[0].Name)
	}
	for _, v := range s.Voters {
		if _, present := s.memberOn(v.Node); !present {
			warn("voter %q is absent: start it, or run `peer forget %v` if it is gone for good", v.Name, v.Node)
		}
	}
	return all
}
