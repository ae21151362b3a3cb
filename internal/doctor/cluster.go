package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/peer/peer"
	"github.com/peer/peer/discovery"
)

func (r *Report) examineCluster(d *peer.Diagnostics) {
	s := &d.Status
	ofNetwork := d.Network.Warnings()
	for _, warning := range s.Warnings {
		// A sole voter is no fault, and Resilience tells of it.
		if !slices.Contains(ofNetwork, warning) && !strings.HasSuffix(warning, "any third machine cures that") {
			r.add(Problem, CheckCluster, "%s", warning)
		}
	}
	if !s.Ready {
		r.add(Problem, CheckQuorum, "%s", s.Reason)
		return
	}
	r.add(OK, CheckQuorum, "this peer can grant; the members are %s", names(s.Members))

	_, spare := countVoters(s)
	r.CanLose = &spare
	if spare > 0 {
		r.add(OK, CheckResilience, "%s", Resilience(s))
	} else {
		r.add(Note, CheckResilience, "%s", Resilience(s))
	}

	if relayed := slices.DeleteFunc(slices.Clone(s.Members), func(m peer.Member) bool { return !m.Relayed }); len(relayed) > 0 {
		r.add(Problem, CheckLinks, "packets to %s are relayed through a voter, since none gets through directly: locks work, but are slower and depend on the relay; "+
			"check the route, and that UDP port %d here and their port are open in both directions", names(relayed), d.Network.Port)
	} else if len(s.Members) > 1 {
		r.add(OK, CheckLinks, "no link of this peer needs a relay")
	}
}

// countVoters returns the voters that are up, and how many of them can be lost.
func countVoters(s *peer.Status) (present []peer.Member, spare int) {
	present = slices.DeleteFunc(slices.Clone(s.Members), func(m peer.Member) bool { return !m.Voter })
	majority := (len(present)+len(s.Absent))/2 + 1
	return present, max(len(present)-majority, 0)
}

// Resilience says how many more failures the cluster can bear. It is empty unless the peer is ready.
func Resilience(s *peer.Status) string {
	if !s.Ready {
		return ""
	}
	present, spare := countVoters(s)
	voters := len(present) + len(s.Absent)
	switch {
	case voters == 1 && len(present) == 1 && len(s.Members) == 2:
		return present[0].Name + " is the sole voter and cannot be lost. Any third machine cures that."
	case voters == 1 && len(present) == 1:
		return present[0].Name + " is the sole voter and cannot be lost."
	case spare == 0:
		return fmt.Sprintf("%d of %d voters are up: no more can be lost.", len(present), voters)
	}
	return fmt.Sprintf("%d of %d voters are up: any %d can be lost.", len(present), voters, spare)
}

func names(members []peer.Member) string {
	var quoted []string
	for _, m := range members {
		quoted = append(quoted, strconv.Quote(m.Name))
	}
	return discovery.List(quoted)
}
