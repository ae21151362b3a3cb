package locks

import (
	"strconv"
	"strings"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
)

// A key is what the algorithms lock. A lock's key is its name. Slots and
// elections add a NUL, which no name contains, and a suffix. Keys are stored in
// reservations, so their form never changes.
const (
	keySeparator   = "\x00"
	electionSuffix = "leader"
)

func slotKey(name string, slot int) string { return name + keySeparator + strconv.Itoa(slot) }
func electionKey(name string) string       { return name + keySeparator + electionSuffix }
func splitKey(key string) (name, suffix string) {
	name, suffix, _ = strings.Cut(key, keySeparator)
	return name, suffix
}

// AlgorithmFor picks the algorithm for a name: that of the most specific
// pattern that matches, or among equals the one that sorts first.
func AlgorithmFor(policies []api.Policy, name string) ids.Algorithm {
	var best *api.Policy
	for i := range policies {
		if p := &policies[i]; glob.Match(p.Pattern, name) && (best == nil || outranks(p.Pattern, best.Pattern)) {
			best = p
		}
	}
	if best == nil {
		return ids.Broadcast
	}
	return best.Algorithm
}

func outranks(pattern, other string) bool {
	a, b := glob.Specificity(pattern), glob.Specificity(other)
	return a > b || a == b && pattern < other
}
