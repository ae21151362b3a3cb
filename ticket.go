package peer

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// ticket describes a hold to a second owner. It is no secret: the peer goes by the caller's user.
type ticket struct {
	node       ids.Node
	fence      ids.Stamp
	name       string
	set        []string
	slot       int32
	slotted    bool
	ttl, grace time.Duration
}

// Ticket returns the text with which another process of the same user can
// [Client.Attach] to the hold.
func (h *Hold) Ticket() string {
	h.mu.Lock()
	h.shared = true
	claim := h.claim
	h.mu.Unlock()
	if claim != nil {
		h.session.Share(claim, h.fence)
	}
	t := ticket{h.id().Node, h.fence, h.name, h.set, h.slot, h.slotted, h.ttl, h.grace}
	return t.String()
}

// Attach makes this client a further owner of the hold that gave the ticket.
// Each owner has its own context and deadline, and can take the hold back after
// a restart of the peer. The hold ends when any owner releases it, or when all
// their clients are gone. Of the options, only [Grace] applies.
func (c *Client) Attach(ctx context.Context, ticket string, options ...Option) (*Hold, error) {
	t, err := parseTicket(ticket)
	if err != nil {
		return nil, err
	}
	r := newRequest(api.One, t.name, nil, options)
	r.attach = t
	if r.Grace != 0 {
		t.grace = r.Grace
	}
	return c.lock(ctx, r)
}

func (t *ticket) describe(h *Hold) {
	h.fence, h.name, h.set, h.slot, h.slotted = t.fence, t.name, t.set, t.slot, t.slotted
	h.ttl, h.grace, h.shared = t.ttl, t.grace, true
}

func (t *ticket) String() string {
	b := codec.AppendText(codec.AppendUint(codec.AppendID(nil, t.node), t.fence), t.name)
	b = codec.AppendBool(codec.AppendInt(b, t.slot), t.slotted)
	b = codec.AppendLen(codec.AppendInt(codec.AppendInt(b, t.ttl), t.grace), len(t.set))
	for _, name := range t.set {
		b = codec.AppendText(b, name)
	}
	// This alphabet has no hyphen, so a ticket never looks like a flag.
	return base64.RawStdEncoding.EncodeToString(b)
}

func parseTicket(text string) (*ticket, error) {
	b, err := base64.RawStdEncoding.DecodeString(text)
	r := codec.NewReader(b)
	t := &ticket{
		node: r.ID[ids.Node](), fence: r.Uint[ids.Stamp](), name: r.Text(),
		slot: r.Int[int32](), slotted: r.Bool(),
		ttl: r.Int[time.Duration](), grace: r.Int[time.Duration](),
	}
	for range r.Len() {
		t.set = append(t.set, r.Text())
	}
	if err != nil || r.Done() != nil || t.ttl < 0 || t.grace < 0 {
		return nil, api.Errorf(ErrInvalid, "this is not a hold's ticket: pass on what Hold.Ticket returned, unchanged")
	}
	return t, nil
}
