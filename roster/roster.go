package roster

import (
	"cmp"
	"log/slog"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Roster is one node's part in keeping the view.
type Roster struct {
	cfg  Config
	host Host

	started clock.Instant
	now     clock.Instant // of the call in progress
	next    clock.Instant
	changed bool

	disk    disk
	lineage lineage
	// unsaved counts changes of cluster that are not on disk yet. The node is silent until they are.
	unsaved int
	scratch []byte
	// local holds the messages between this node's member and its own leader.
	local []message

	state *state // nil until the first arrives
	// noticed is the state as the rest of the roster last saw it.
	noticed struct {
		version uint64
		epoch   ids.Epoch
	}
	pace   pace
	uptime uptime

	peers    peers
	founder  founder
	me       membership
	outbox   outbox
	raft     *consensus // nil without a seat
	lastSeat seatID     // the last that this session has started
	lead     *leader    // nil unless Raft's leader
}

// New starts a node from the records that it has saved.
func New(now clock.Instant, cfg Config, saved []Record, host Host) (*Roster, error) {
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	switch {
	case cfg.Lease < MinLease || cfg.Lease > MaxLease:
		return nil, api.Errorf(api.ErrInvalid, "a lease of %v is out of range: give %v to %v", cfg.Lease, MinLease, MaxLease)
	case cfg.Expect < 0 || cfg.Expect > MaxMembers:
		return nil, api.Errorf(api.ErrInvalid, "cannot expect %d machines: give a number from 1 to %d", cfg.Expect, MaxMembers)
	case len(cfg.Name) > api.MaxName:
		return nil, api.Errorf(api.ErrInvalid, "the machine's name is %d bytes long: shorten it to %d", len(cfg.Name), api.MaxName)
	}
	r := &Roster{
		cfg: cfg, host: host, started: now, now: now, next: now,
		pace:    pace(cfg.Lease),
		peers:   newPeers(now),
		founder: founder{at: now.Add(listenTime)},
		me:      membership{askAt: now, askingSince: now, leaveBy: clock.Never},
		outbox:  outbox{sendAt: clock.Never},
	}
	if err := r.load(saved); err != nil {
		return nil, err
	}
	return r, nil
}

// Receive takes a message from either of the Host's send methods on another node.
func (r *Roster) Receive(now clock.Instant, from ids.Session, msg []byte) {
	r.now = now
	var f frame
	if decode(msg, &f) != nil {
		return
	}
	if f.Cluster == r.cluster() && f.Cluster != 0 || f.kind() <= kindVerdict {
		f.handle(r, route{session: from})
	} else {
		r.greetStranger(from)
	}
	r.settle()
}

// Tick runs the timers that are due.
func (r *Roster) Tick(now clock.Instant) {
	r.now = now
	r.settle()
}

// Next is when Tick is next needed.
func (r *Roster) Next() clock.Instant { return r.next }

// View is the latest agreed state, or nil before the first. It is valid until
// the next call into the roster. It may have no members, or be out of date:
// only a Lease gives the right to act on it.
func (r *Roster) View() *View {
	if r.state == nil || r.state.Epoch == 0 {
		return nil
	}
	return &r.state.View
}

// TakeTouched returns the reservations added, changed or removed since it was
// last called, or else all as true.
func (r *Roster) TakeTouched() (holds []ids.Hold, all bool) {
	s := r.state
	if s == nil || s.touched != nil && len(s.touched) == 0 {
		return nil, false
	}
	holds, all = sortedHolds(s.touched), s.touched == nil
	s.touched = map[ids.Hold]struct{}{}
	return holds, all
}

func (r *Roster) cluster() ids.Cluster { return r.lineage.cluster() }

func (r *Roster) version() uint64 {
	if r.state == nil {
		return 0
	}
	return r.state.Version
}

// settle does all the work that the current call has made due.
func (r *Roster) settle() {
	for {
		switch {
		case r.raft != nil && r.raft.node.HasReady():
			r.handleReady()
		case r.noticed.version != r.version():
			r.notice()
		case len(r.local) > 0:
			local := r.local
			r.local = nil
			for _, m := range local {
				m.handle(r, route{session: r.cfg.Session})
			}
		case !r.runTimer():
			r.checkLeft()
			r.flushDisk()
			if r.changed {
				r.changed = false
				r.host.Changed()
			}
			return
		}
	}
}

// runTimer runs one timer that is due, which must set itself again.
// If none is, it works out Next.
func (r *Roster) runTimer() bool {
	r.next = clock.Never
	due := func(at clock.Instant) bool {
		r.next = min(r.next, at)
		return at <= r.now
	}
	c, l := r.raft, r.lead
	switch {
	case due(r.peers.surveyAt):
		r.survey()
	case due(r.founder.at):
		r.pursueFounding()
	case due(r.me.askAt):
		r.ask()
	case due(r.me.leaveBy):
		r.finishLeaving()
	case due(r.outbox.sendAt):
		r.sendCommands()
	case c != nil && due(c.campaignAt):
		r.campaign()
	case c != nil && due(c.canvassAt):
		r.canvass()
	case l == nil:
		return false
	case due(min(l.beatAt, l.readAt)):
		r.beginRead()
	case due(l.repeatAt):
		r.repeatHeartbeat()
	case due(l.reviewAt):
		r.reviewMembers()
	case due(l.stampAt):
		r.stampClock()
	case due(l.feedAt):
		r.feedAll()
	case due(l.handOverBy):
		r.abandonHandOver()
	case due(l.seatsAt):
		r.reviewSeats()
	default:
		return false
	}
	return true
}

// applyEntry takes a committed entry, from Raft or from an update, whichever brings it first.
func (r *Roster) applyEntry(e *pb.Entry) {
	if r.state != nil && e.GetIndex() == r.state.Version+1 && r.state.apply(e) {
		r.uptime.stamped(r.now, r.state.clock)
	}
}

func (r *Roster) setState(s *state) {
	r.state = s
	r.noticed.version, r.noticed.epoch = 0, 0
	r.uptime.stamped(r.now, s.clock)
}

// notice lets each part of the roster react to a newer state.
func (r *Roster) notice() {
	s := r.state
	newEpoch := s.Epoch != r.noticed.epoch
	r.noticed.version, r.noticed.epoch = s.Version, s.Epoch
	r.changed = true
	if newEpoch {
		r.setPace()
		r.bindMembers()
	}
	r.takeSeat()
	r.collectReceipt()
	if newEpoch {
		r.findSelf()
	}
	if r.lead != nil {
		r.leaderNotice(newEpoch)
	} else if r.me.leader != 0 {
		r.send(r.me.leader, &ack{Version: s.Version})
	}
}

func (r *Roster) setPace() {
	shortest := r.cfg.Lease
	for i, m := range r.state.Members {
		if i == 0 || m.Lease < shortest {
			shortest = m.Lease
		}
	}
	if r.pace == pace(shortest) {
		return
	}
	r.pace = pace(shortest)
	if r.lead == nil && r.raft != nil && r.raft.leader != 0 {
		r.planCampaign(r.pace.silence())
	}
}

// pack encodes a frame that is valid until the next is packed.
func (r *Roster) pack(m message) []byte {
	b := encode(r.scratch[:0], &frame{Cluster: r.cluster(), message: m})
	if cap(b) <= 4*maxDatagram {
		r.scratch = b
	}
	return b
}

// send returns how long the message may take beyond a datagram's time.
func (r *Roster) send(to ids.Session, m message) time.Duration {
	if to == r.cfg.Session {
		r.local = append(r.local, m)
		return 0
	}
	if to == 0 || r.unsaved > 0 {
		return 0
	}
	b := r.pack(m)
	if len(b) > maxDatagram {
		r.host.SendBulk(to, b)
		return bulkTime(len(b))
	}
	r.host.SendDatagram(to, b)
	return 0
}

// sendVia sends through a relay, to the relay's leader if to is zero.
func (r *Roster) sendVia(relay, to ids.Session, m message) time.Duration {
	return r.send(relay, &forward{To: to, Frame: encode(nil, &frame{Cluster: r.cluster(), message: m})})
}

func (m *forward) handle(r *Roster, from route) {
	to := cmp.Or(m.To, r.me.leader)
	if to == r.cfg.Session {
		r.unwrap(m.Frame, from)
	} else if to != from.session {
		r.send(to, &forwarded{From: from.session, Frame: m.Frame})
	}
}

func (m *forwarded) handle(r *Roster, from route) {
	r.unwrap(m.Frame, route{session: m.From, via: from.session})
}

// unwrap handles a relayed frame. Only those between members and the leader are relayed.
func (r *Roster) unwrap(b []byte, from route) {
	var f frame
	if decode(b, &f) == nil && f.kind() >= kindJoin {
		f.handle(r, from)
	}
}

// jitter is a random time from d to 2d.
func (r *Roster) jitter(d time.Duration) time.Duration {
	return d + time.Duration(r.cfg.Rand.Int64N(int64(d)+1))
}
