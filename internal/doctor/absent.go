package doctor

import (
	"net/netip"

	"github.com/peer/peer"
	"github.com/peer/peer/discovery"
)

// Absence is what can be learnt on a machine where no peer answers.
type Absence struct {
	// Cause is why none answers.
	Cause error
	// Service is whether the system service is installed.
	Service bool
	// SettingsError and KeyError are what would keep a peer from starting.
	SettingsError, KeyError error
	// HaveKey is whether Heard was compared with the cluster key.
	HaveKey bool
	// Listened is whether there was an attempt to overhear; Heard and ListenError, its result.
	Listened    bool
	Heard       []discovery.Overheard
	ListenError error
}

// ExamineAbsence says why no peer may be running, and what one would find.
func ExamineAbsence(a *Absence) *Report {
	r := new(Report)
	r.add(Problem, CheckPeer, "%v", a.Cause)
	if a.Service {
		r.add(Note, CheckPeer, "the service is installed: `systemctl enable --now peer` starts it, and `journalctl -u peer` says why it stopped")
	}
	if a.SettingsError != nil {
		r.add(Problem, CheckSettings, "%v", a.SettingsError)
	}
	if a.KeyError != nil {
		r.add(Problem, discovery.TopicKey, "%v", a.KeyError)
	}
	switch {
	case !a.Listened:
	case a.ListenError != nil:
		r.add(Problem, discovery.TopicInterface, "%v", a.ListenError)
	case len(a.Heard) == 0:
		r.add(Problem, discovery.TopicInterface, "no interface can carry beacons: check that the network is up, and --interface")
	default:
		r.examineNeighbours(a)
	}
	return r.finish()
}

func (r *Report) examineNeighbours(a *Absence) {
	var (
		listened      []string
		otherKeys     []netip.Addr
		otherVersions []discovery.Neighbour
	)
	for _, h := range a.Heard {
		listened = append(listened, h.Interface)
		var fitting []discovery.Neighbour
		for _, n := range h.Neighbours {
			switch {
			case n.Version != peer.WireVersion:
				otherVersions = append(otherVersions, n)
			case a.HaveKey && !n.SameKey:
				otherKeys = append(otherKeys, n.Addr)
			default:
				fitting = append(fitting, n)
			}
		}
		switch {
		case len(fitting) == 0:
		case a.HaveKey:
			r.add(OK, CheckNeighbours, "multicast works, and peers with this key are heard on %q (%s)", h.Interface, discovery.List(fitting))
		default:
			r.add(OK, CheckNeighbours, "multicast works, and peers are heard on %q (%s); give a --key-file that this user can read to compare keys", h.Interface, discovery.List(fitting))
		}
	}
	if r.has(CheckNeighbours) {
		r.examineStrangers(Note, otherKeys, otherVersions)
		return
	}
	r.examineStrangers(Problem, otherKeys, otherVersions)
	if len(otherKeys)+len(otherVersions) == 0 {
		r.add(Note, CheckNeighbours, "no peer is heard on %s: either none runs there, or no multicast gets through on UDP port %d", discovery.List(listened), discovery.BeaconPort)
	}
}
