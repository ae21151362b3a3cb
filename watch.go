package peer

import (
	"context"
	"iter"
	"strings"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/local"
)

// Locks lists the holders and waiters, on every machine, of the locks and
// elections whose names match a glob. An empty pattern matches all.
func (c *Client) Locks(ctx context.Context, pattern string) (Listing, error) {
	if err := CheckPattern(pattern); err != nil {
		return Listing{}, err
	}
	answer, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicLocks, Filter: Filter{Pattern: pattern}})
	return answer.Listing, err
}

// Leader says who leads the election called name, or fails with ErrNoLeader.
func (c *Client) Leader(ctx context.Context, name string) (Party, error) {
	if err := api.CheckName(name); err != nil {
		return Party{}, err
	}
	listing, err := c.Locks(ctx, QuoteName(name))
	if err != nil {
		return Party{}, err
	}
	if leader := leaderIn(&listing, name); leader != nil {
		return *leader, nil
	}
	if len(listing.Unanswered) > 0 {
		return Party{}, api.Errorf(ErrNoLeader, "no machine that answered leads %q, but %q did not answer: ask again", name, strings.Join(listing.Unanswered, ", "))
	}
	return Party{}, api.Errorf(ErrNoLeader, "nobody leads %q: stand with `peer elect`", name)
}

// Leads reports whether a candidate on this machine leads the election called
// name, and has not been told to stop. It asks no other machine.
func (c *Client) Leads(ctx context.Context, name string) (bool, error) {
	if err := api.CheckName(name); err != nil {
		return false, err
	}
	answer, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicLeads, Name: name})
	return answer.Leads, err
}

func leaderIn(listing *Listing, name string) *Party {
	if listing == nil {
		return nil
	}
	for _, election := range listing.Elections {
		if election.Name == name && len(election.Holders) > 0 {
			return &election.Holders[0]
		}
	}
	return nil
}

// Watch yields an EventState, and then events as they happen. A slow reader
// delays nobody: it gets an EventMissed and a fresh state. Unless the loop is
// left, the last thing yielded is an error: ctx's, or the peer's end.
func (c *Client) Watch(ctx context.Context, filter Filter) iter.Seq2[Event, error] {
	if err := CheckPattern(filter.Pattern); err != nil {
		return func(yield func(Event, error) bool) { yield(Event{}, err) }
	}
	return c.backend.Watch(ctx, filter)
}

// WatchLeader yields who leads the election called name, now and after each
// change; nil means nobody that this peer knows of. It ends as Watch does.
func (c *Client) WatchLeader(ctx context.Context, name string) iter.Seq2[*Party, error] {
	return func(yield func(*Party, error) bool) {
		if err := api.CheckName(name); err != nil {
			yield(nil, err)
			return
		}
		var leader *Party
		first := true
		for event, err := range c.Watch(ctx, Filter{Pattern: QuoteName(name)}) {
			if err != nil {
				yield(nil, err)
				return
			}
			next := leaderAfter(&event, name, leader)
			if (first || !sameTerm(leader, next)) && !yield(next, nil) {
				return
			}
			leader, first = next, false
		}
	}
}

// leaderAfter goes by tokens, since two machines' events may arrive in either order.
func leaderAfter(event *Event, name string, leader *Party) *Party {
	switch {
	case event.Type == EventState:
		return leaderIn(event.Listing, name)
	case event.Type == EventElected && (leader == nil || event.Party.Fence > leader.Fence):
		return event.Party
	case event.Type == EventResigned && sameTerm(leader, event.Party):
		return nil
	}
	return leader
}

func sameTerm(a, b *Party) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Fence == b.Fence && a.Node == b.Node
}
