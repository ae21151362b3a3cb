package roster

import (
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	maxBatchCommands = 1024
	maxBatchSize     = 128 << 10
	maxQueued        = 2 * MaxReservations
)

// outbox carries this member's commands into the log, one batch at a time.
type outbox struct {
	last   Proposal
	queued []submission
	// flying is batch number. It is sent unchanged until the state shows it applied.
	flying []submission
	number uint64
	// unseating holds applied Forget commands whose voter has not gone yet.
	unseating []submission
	// refused is reported from the next Tick, once the caller has its Proposal.
	refused []refusal

	sendAt, since clock.Instant
	tries         int
}

type submission struct {
	id      Proposal
	encoded []byte
	forget  ids.Node
}

type refusal struct {
	id  Proposal
	err error
}

func (o *outbox) empty() bool { return len(o.queued)+len(o.flying)+len(o.unseating) == 0 }

// Submit asks for a change. A member's commands are applied in order, each at
// most once. Host.Decided reports the outcome, never during this call. If Self
// changes first the outcome is unknown, and the error is api.ErrNoQuorum.
func (r *Roster) Submit(now clock.Instant, c Command) Proposal {
	o := &r.outbox
	o.last++
	switch {
	case r.me.self == 0 || r.me.leaving:
		o.refused = append(o.refused, refusal{o.last, api.Errorf(api.ErrNoQuorum, "%s", r.whyNotServing())})
	case len(o.queued) >= maxQueued:
		o.refused = append(o.refused, refusal{o.last, api.Errorf(api.ErrLimit, "%d changes are waiting for the cluster: try again later", maxQueued)})
	default:
		s := submission{id: o.last, encoded: encode(nil, &anyCommand{c})}
		if forget, ok := c.(Forget); ok {
			s.forget = forget.Node
			r.me.unwilling = r.me.unwilling || forget.Node == r.cfg.Node
		}
		o.queued = append(o.queued, s)
	}
	if len(o.flying) == 0 || len(o.refused) > 0 {
		o.sendAt, r.next = now, min(r.next, now)
	}
	return o.last
}

func (r *Roster) resendCommands() {
	if o := &r.outbox; len(o.flying) > 0 {
		o.sendAt, o.since, o.tries = r.now, r.now, 0
	}
}

func (r *Roster) sendCommands() {
	o := &r.outbox
	o.sendAt = clock.Never
	for _, refused := range o.refused {
		r.host.Decided(refused.id, refused.err)
	}
	o.refused = nil
	if len(o.flying) == 0 {
		n, size := 0, 0
		for ; n < min(len(o.queued), maxBatchCommands) && size < maxBatchSize; n++ {
			size += len(o.queued[n].encoded)
		}
		if n == 0 {
			o.queued = nil
			return
		}
		o.flying, o.queued = o.queued[:n], o.queued[n:]
		o.number++
		o.since, o.tries = r.now, 0
	}
	m := &submit{Batch: batch{Member: r.me.self, Number: o.number}}
	for _, s := range o.flying {
		m.Batch.Commands = append(m.Batch.Commands, s.encoded)
	}
	extra := r.sendLeader(m, o.tries)
	o.tries++
	o.sendAt = r.now.Add(extra + pace(r.cfg.Lease).backoff(4*r.now.Sub(o.since)))
}

// collectReceipt reports the outcomes that the state now shows.
func (r *Roster) collectReceipt() {
	o := &r.outbox
	if o.empty() {
		return
	}
	if done := r.state.receipts[r.me.self]; len(o.flying) > 0 && done.Batch == o.number {
		failures := done.Failures
		for i, s := range o.flying {
			switch {
			case len(failures) > 0 && int(failures[0].Position) == i:
				r.decide(s, new(failures[0].Error))
				failures = failures[1:]
			case s.forget != 0:
				o.unseating = append(o.unseating, s)
			default:
				r.decide(s, nil)
			}
		}
		o.flying, o.sendAt = nil, r.now
	}
	o.unseating = slices.DeleteFunc(o.unseating, func(s submission) bool {
		if r.state.IsVoter(s.forget) {
			return false
		}
		r.decide(s, nil)
		return true
	})
	if r.me.leaving && o.empty() {
		r.askNow()
	}
}

func (r *Roster) decide(s submission, err error) {
	if err != nil && s.forget == r.cfg.Node {
		r.me.unwilling = false
	}
	r.host.Decided(s.id, err)
}

func (r *Roster) failCommands() {
	o := &r.outbox
	err := api.Errorf(api.ErrNoQuorum, "this machine left the view before the change was confirmed: check whether it took effect, and try again")
	for _, s := range slices.Concat(o.unseating, o.flying, o.queued) {
		r.decide(s, err)
	}
	o.unseating, o.flying, o.queued, o.number = nil, nil, nil, 0
}
