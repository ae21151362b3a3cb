package locks

import (
	"strings"

	"github.com/peer/peer/election"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// Observer hears what the table does, with the Lamport time at which it did it.
// A nil function costs nothing, and neither may call back into the table.
type Observer struct {
	Hold    func(at ids.Stamp, e Entry, granted bool)
	Message func(at ids.Stamp, m api.Message)
}

// Observe replaces the observer.
func (t *Table) Observe(o Observer) { t.observer = o }

func (t *Table) observe(c *Claim, granted bool) {
	if t.observer.Hold == nil {
		return
	}
	machine := t.config.Name
	if c.id.Node != t.config.Node {
		machine = c.machine
	}
	for _, name := range c.names() {
		t.observer.Hold(t.lamport, c.entry(name, t.config.Node, machine, t.now.Sub(c.since)), granted)
	}
}

func (t *Table) metered(c *Claim) bool { return t.config.Meter != nil && c.spec.Kind != api.Election }

func (t *Table) tracing() bool { return t.observer.Message != nil }

func (t *Table) trace(other *neighbour, sent bool, stamp ids.Stamp, m api.Message) {
	m.Sent, m.Epoch, m.Clock = sent, stamp.Epoch(), stamp.Ticks()
	m.From, m.To = other.Name, t.config.Name
	if sent {
		m.From, m.To = m.To, m.From
	}
	t.observer.Message(t.lamport, m)
}

func (t *Table) traceMutex(other *neighbour, sent bool, stamp ids.Stamp, algorithm ids.Algorithm, m mutex.Message) {
	if !t.tracing() {
		return
	}
	name, suffix := splitKey(m.Name)
	detail := m.Detail()
	if suffix == electionSuffix {
		detail = "the leader's hold; " + detail
	} else if suffix != "" {
		detail = "slot " + suffix + "; " + detail
	}
	t.trace(other, sent, stamp, api.Message{Protocol: algorithm.String(), Kind: m.Kind.String(), Name: name, Detail: strings.TrimSuffix(detail, "; ")})
}

func (t *Table) traceBully(other *neighbour, sent bool, stamp ids.Stamp, m election.Message) {
	if t.tracing() {
		t.trace(other, sent, stamp, api.Message{Protocol: "bully", Kind: m.Kind.String(), Name: m.Name, Detail: m.Detail()})
	}
}

func (t *Table) traceView(other *neighbour, sent bool, stamp ids.Stamp, p protocol) {
	if t.tracing() {
		t.trace(other, sent, stamp, api.Message{Protocol: "view", Kind: viewKinds[p]})
	}
}
