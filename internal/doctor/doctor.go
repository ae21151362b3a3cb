// Package doctor turns what a peer knows, and what can be overheard on the
// network, into findings that name a cause and a next step.
package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/peer/peer"
	"github.com/peer/peer/discovery"
)

// Level is how much a finding matters.
type Level string

// The levels of findings.
const (
	OK      Level = "ok"
	Note    Level = "note" // worth knowing, but it may be meant
	Problem Level = "problem"
)

// Check is what a finding is about: one of discovery's topics, or one of those below.
type Check = discovery.Topic

// The checks that are not about discovery.
const (
	CheckPeer       Check = "peer"
	CheckSettings   Check = "settings"
	CheckQuorum     Check = "quorum"
	CheckCluster    Check = "cluster"
	CheckResilience Check = "resilience"
	CheckLinks      Check = "links"
	CheckNeighbours Check = "neighbours"
)

// Finding is the outcome of one check.
type Finding struct {
	Level Level  `json:"level"`
	Check Check  `json:"check"`
	Text  string `json:"text"`
}

// Report is all that the doctor found.
type Report struct {
	// Healthy means that no finding is a Problem.
	Healthy bool `json:"healthy"`
	// Findings are in rising order of level, so that a terminal shows the problems last.
	Findings []Finding `json:"findings"`
	// CanLose is how many more voters may fail. It is nil unless the peer is ready.
	CanLose *int `json:"can_lose"`
	// Diagnostics is nil if no peer answers.
	Diagnostics *peer.Diagnostics `json:"diagnostics"`
}

// Problems counts the findings that are problems.
func (r *Report) Problems() (n int) {
	for _, f := range r.Findings {
		if f.Level == Problem {
			n++
		}
	}
	return n
}

func (r *Report) add(level Level, check Check, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{level, check, fmt.Sprintf(format, args...)})
}

func (r *Report) has(check Check) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == check })
}

func (r *Report) finish() *Report {
	order := []Level{OK, Note, Problem}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Level), slices.Index(order, b.Level))
	})
	r.Healthy = r.Problems() == 0
	return r
}

// Examine judges a running peer. heard is what was overheard, if ShouldListen asked for that.
func Examine(d *peer.Diagnostics, heard []discovery.Overheard) *Report {
	r := &Report{Diagnostics: d}
	r.add(OK, CheckPeer, "%q runs here as node %s, on port %d", d.Status.Name, d.Status.Node, d.Network.Port)
	r.examineCluster(d)
	r.examineNetwork(d, heard)
	return r.finish()
}
