package demo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/peer/peer"
)

// quietTime is the silence after which a step is taken to be over.
const quietTime = 200 * time.Millisecond

// sighting is an event of one machine's own: a message it sent or received, or a change in what it holds.
type sighting struct {
	machine int
	peer.Event
}

// chart runs the script of an algorithm and draws what the peers report.
func (s *stage) chart(algorithm string) error {
	script := scriptFor(algorithm)
	s.say("%s\nThis is a real run of three peers. Times are the sender's Lamport time, as epoch.clock.\n", script.intro)
	sightings, err := s.record(algorithm)
	if err != nil {
		return err
	}
	var (
		order   causalOrder
		drawing sequenceChart
	)
	s.say("%s", drawing.header())
	for _, step := range script.steps {
		s.say("\n%s", step.caption)
		for _, move := range step.moves {
			if err := move.do(s, move.machine); err != nil {
				return err
			}
			if s.client(move.machine) == nil {
				s.say("%s", drawing.death(move.machine))
			}
		}
		seen, err := collect(s.ctx, sightings, step.shows)
		if err != nil {
			return err
		}
		if slices.Contains(step.shows, noMessage) && slices.ContainsFunc(seen, func(s sighting) bool { return s.Message != nil && s.Message.Sent }) {
			return errors.New("that should have cost no message: this is a bug, please report it")
		}
		for _, each := range order.sort(seen) {
			s.say("%s", drawing.row(&each))
		}
	}
	return s.cluster.up(s.ctx) // whole again, in case it is kept
}

// record starts the cluster with the algorithm in force, and a watch on each machine.
func (s *stage) record(algorithm string) (<-chan sighting, error) {
	if err := s.cluster.up(s.ctx); err != nil {
		return nil, err
	}
	var policy peer.Algorithm
	if policy.UnmarshalText([]byte(algorithm)) == nil && policy != peer.Broadcast {
		if err := s.client(alpha).SetPolicy(s.ctx, lockName, policy); err != nil {
			return nil, err
		}
	}
	sightings := make(chan sighting)
	for m := range machines {
		opened := make(chan struct{}, 1)
		client := s.client(m)
		s.background(func() error { return watch(s.ctx, client, m, algorithm, opened, sightings) })
		if _, err := receive(s.ctx, opened); err != nil {
			return nil, err
		}
	}
	return sightings, nil
}

func watch(ctx context.Context, client *peer.Client, m int, protocol string, opened chan<- struct{}, to chan<- sighting) error {
	for event, err := range client.Watch(ctx, peer.Filter{Messages: true}) {
		switch {
		case errors.Is(err, peer.ErrNoPeer) || errors.Is(err, peer.ErrClosed):
			return nil // killed by the script
		case err != nil:
			return err
		case event.Type == peer.EventState && opened != nil:
			opened <- struct{}{}
			opened = nil
		case event.Message != nil && event.Message.Protocol == protocol, event.Party != nil && event.Party.Machine == names[m]:
			select {
			case to <- sighting{m, event}:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// collect gathers sightings until each expected kind of message has arrived and all is quiet.
func collect(ctx context.Context, sightings <-chan sighting, expected []string) ([]sighting, error) {
	var seen []sighting
	expected = slices.DeleteFunc(slices.Clone(expected), func(kind string) bool { return kind == noMessage })
	for {
		var quiet <-chan time.Time
		if len(expected) == 0 {
			quiet = time.After(quietTime)
		}
		select {
		case next := <-sightings:
			seen = append(seen, next)
			if message := next.Message; message != nil && !message.Sent {
				expected = slices.DeleteFunc(expected, func(kind string) bool { return kind == message.Kind })
			}
		case <-quiet:
			return seen, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
