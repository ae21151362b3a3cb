package locks

import (
	"slices"

	"github.com/peer/peer/election"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/ring"
	"github.com/peer/peer/roster"
)

// round is all the protocol state of one epoch. None of it outlives the epoch.
type round struct {
	cluster  ids.Cluster
	epoch    ids.Epoch
	group    mutex.Group
	peers    map[ids.Member]*neighbour
	sessions map[ids.Session]*neighbour
	policies []api.Policy

	algorithms [ids.Algorithms]mutex.Algorithm
	bully      *election.Bully
	tickets    mutex.Ticket

	// The barrier: each member tells the coordinator that it has entered, after
	// its surviving holds and its waiters; the coordinator then announces itself.
	missing int
	open    bool
	// ending is set once this member has asked for the next epoch.
	ending bool
}

// neighbour is another member of the round.
type neighbour struct {
	roster.Member
	entered bool
	// cut is set once a message to it was lost. Nothing more is sent in this epoch.
	cut bool
}

func (r *round) newTicket() mutex.Ticket {
	r.tickets++
	return r.tickets
}

func (r *round) algorithmFor(key string) ids.Algorithm {
	name, _ := splitKey(key)
	return AlgorithmFor(r.policies, name)
}

func (t *Table) newRound(view *roster.View) *round {
	r := &round{
		cluster:  view.Cluster,
		epoch:    view.Epoch,
		group:    mutex.Group{Self: t.self, Coordinator: view.Coordinator().ID},
		peers:    make(map[ids.Member]*neighbour, len(view.Members)),
		sessions: make(map[ids.Session]*neighbour, len(view.Members)),
		policies: slices.Clone(view.Policies),
		missing:  len(view.Members),
	}
	for _, m := range view.Members {
		r.group.Members = append(r.group.Members, m.ID)
		if m.ID != t.self {
			n := &neighbour{Member: m}
			r.peers[m.ID], r.sessions[m.Session] = n, n
		}
	}
	r.algorithms = [ids.Algorithms]mutex.Algorithm{
		ids.Broadcast: mutex.NewBroadcast(r.group, mutexHost{t, ids.Broadcast}),
		ids.Central:   mutex.NewCentral(r.group, mutexHost{t, ids.Central}),
		ids.Ring:      ring.New(r.group, mutexHost{t, ids.Ring}),
	}
	r.bully = election.New(r.group, t.config.Lease, bullyHost{t})
	return r
}

// enter begins an epoch with the live holds and the waiters of the last one.
func (t *Table) enter(view *roster.View) {
	t.settle()
	t.round = nil // what is dropped from here on concerns no algorithm
	t.suspendContests()
	for _, r := range t.sortReservations(view) {
		t.adopt(r)
	}

	t.round = t.newRound(view)
	t.lamport = view.Epoch.Start()
	for _, q := range t.queues {
		q.algorithm, q.asked = t.round.algorithmFor(q.key), nil
	}
	for c := range t.claims.all() {
		for _, p := range c.parts {
			if p.held {
				p.request.Ticket = t.round.newTicket()
				t.round.algorithms[p.queue.algorithm].Resume(p.request)
			}
		}
	}
	for c := range t.claims.all() {
		for _, p := range c.parts {
			t.ask(p.queue)
		}
		t.seekIfIdle(c)
	}
	t.resumeContests()

	t.roster.Entered(view.Epoch)
	if coordinator := t.round.group.Coordinator; coordinator == t.self {
		t.countEntered()
	} else {
		t.sendView(coordinator, entered)
	}
	t.replayEarly()
}

func (t *Table) countEntered() {
	if t.round.missing--; t.round.missing == 0 {
		t.sendViewToAll(announced)
		t.open()
	}
}

func (t *Table) open() {
	t.round.open = true
	for _, algorithm := range t.round.algorithms {
		algorithm.Open()
	}
}

// leaveView gives up all that belonged to a member that is no more. Waiters
// start again in the next view; reserved holds wait there to be reclaimed.
func (t *Table) leaveView() {
	t.settle()
	t.round = nil
	if t.leased {
		t.lapse()
	}
	t.lease = roster.Lease{}
	t.suspendContests()
	for c := range t.claims.all() {
		switch {
		case c.waiting():
			t.rewind(c)
		case c.stage == kept:
			t.end(c)
		case c.stage == resuming:
		case c.reservation >= reserved:
			t.sendAway(c)
		default:
			t.expire(c, api.Errorf(api.ErrLost, "this machine was expelled from the cluster: see `peer status`"))
		}
	}
}

// lastTick is where the clock stops, and grants with it, if the epoch has not changed by then.
const lastTick = ids.TicksPerEpoch - 1

// tick advances the Lamport clock.
func (t *Table) tick() ids.Stamp {
	ticks := t.lamport.Ticks()
	if ticks < lastTick {
		t.lamport++
	}
	if ticks > lastTick/2 {
		t.endRound()
	}
	return t.lamport
}

// endRound asks for a new epoch, which starts every protocol afresh.
func (t *Table) endRound() {
	if t.round != nil && !t.round.ending {
		t.round.ending = true
		t.host.Submit(roster.NewEpoch{}, nil)
	}
}
