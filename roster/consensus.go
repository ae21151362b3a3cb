package roster

import (
	"maps"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// consensus drives the Raft library for this node's seat. The library's clock
// is never ticked: its timers are random, and the roster keeps its own.
type consensus struct {
	ballot
	node    *raft.RawNode
	log     *raftLog
	applied uint64
	leader  seatID
	// nodes remembers who is behind each seat, including ones the state has dropped or lacks.
	nodes map[seatID]ids.Node
	// wakeAt ends the silence with which a restarted voter listens for a twin.
	wakeAt clock.Instant
	// vouched is when this voter last accepted a leader's message, began a
	// ReadIndex or started. No lease that it helped to grant began later.
	vouched clock.Instant
	election
}

// startRaft runs a seat whose log starts from the current state.
func (r *Roster) startRaft(vote ballot, entries []*pb.Entry, snapshotSize int) {
	s := r.state
	log := &raftLog{
		MemoryStorage: raft.NewMemoryStorage(), roster: r,
		base: s.Version, last: s.Version + uint64(len(entries)), snapshotSize: snapshotSize,
	}
	must(log.ApplySnapshot(snapshotOf(s, nil)))
	must(log.Append(entries))
	must(log.SetHardState(&pb.HardState{Term: new(vote.Term), Vote: new(vote.Vote), Commit: new(vote.Commit)}))
	for _, e := range entries {
		log.tailSize += len(e.GetData())
	}
	node, err := raft.NewRawNode(&raft.Config{
		ID: uint64(vote.Seat), Storage: log, Applied: s.Version, Logger: quietLogger{},
		ElectionTick: 2, HeartbeatTick: 1,
		MaxSizePerMsg: maxBatchSize, MaxInflightMsgs: 64, MaxUncommittedEntriesSize: 16 << 20,
		AsyncStorageWrites:        true,
		ReadOnlyOption:            raft.ReadOnlySafe,
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
	})
	must(err)
	r.lastSeat = vote.Seat
	r.raft = &consensus{
		ballot: vote, node: node, log: log, applied: s.Version, nodes: map[seatID]ids.Node{},
		vouched:  r.now,
		election: election{campaignAt: clock.Never, canvassAt: clock.Never},
	}
}

// startSeat takes a new seat. The current state, which is committed, is its first snapshot.
func (r *Roster) startSeat(id seatID) {
	r.dropSeat()
	s := r.state
	r.startRaft(ballot{Seat: id, Term: s.term, Commit: s.Version}, nil, 0)
	r.raft.log.saveSnapshot(s.Version, encode(nil, s))
	r.saveBallot()
	r.planCampaign(0)
}

func (r *Roster) dropSeat() {
	if c := r.raft; c != nil {
		c.log.erase(c.log.base+1, c.log.last)
		r.disk.put(keySnapshot, nil)
		r.disk.put(keyVote, nil)
		r.raft, r.lead = nil, nil
	}
}

// takeSeat starts a seat that was made for this session. A node that has lost
// its seat keeps the log: voters that have not heard so may need its vote.
func (r *Roster) takeSeat() {
	for _, seat := range r.state.seats {
		if seat.Session == r.cfg.Session && seat.ID > r.lastSeat {
			r.startSeat(seat.ID)
		}
	}
}

func (r *Roster) saveBallot() { r.disk.put(keyVote, encode(nil, &r.raft.ballot)) }

func (r *Roster) vouch() {
	r.raft.vouched = r.now
	r.uptime.sawLeader(r.now, r.pace)
}

// step feeds Raft. It refuses only messages from seats that are gone, which do not matter.
func (c *consensus) step(m *pb.Message) { _ = c.node.Step(m) }

// stepTimer feeds Raft a message that its own clock would have made.
func (c *consensus) stepTimer(kind pb.MessageType) {
	c.step(&pb.Message{Type: &kind, From: new(raft.LocalAppendThread)})
}

func (r *Roster) handleReady() {
	c := r.raft
	ready := c.node.Ready()
	before := c.ballot
	if hard := ready.HardState; !raft.IsEmptyHardState(hard) {
		c.Term, c.Vote, c.Commit = hard.GetTerm(), hard.GetVote(), hard.GetCommit()
	}
	if ready.SoftState != nil || c.Term != before.Term {
		r.roleChanged(c.Term != before.Term)
	}
	for _, m := range ready.Messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			r.store(m, c.Term != before.Term || c.Vote != before.Vote)
		case raft.LocalApplyThread:
			r.applyCommitted(m)
		default:
			r.noteRequest(m)
			r.sendRaft(m)
		}
	}
	for _, read := range ready.ReadStates {
		r.confirmRead(read)
	}
}

// store writes entries and the ballot in one batch, and holds back the replies that vouch for them.
func (r *Roster) store(m *pb.Message, voted bool) {
	c := r.raft
	snapshot := m.GetSnapshot()
	if snapshot != nil {
		c.log.restore(snapshot)
		c.applied = c.log.base
		if c.applied > r.version() {
			s, err := decodeState(snapshot.GetData())
			must(err)
			r.setState(s)
		}
	}
	c.log.append(m.GetEntries())
	if voted || snapshot != nil || len(m.GetEntries()) > 0 {
		r.saveBallot() // a new commit index alone is not worth a write
	}
	for _, reply := range m.GetResponses() {
		local := reply.GetTo() == uint64(c.Seat)
		deliver := func() {
			switch {
			case r.raft != c:
			case local:
				c.step(reply)
			default:
				r.sendRaft(reply)
			}
		}
		if kind := reply.GetType(); kind == pb.MsgStorageAppendResp || kind == pb.MsgPreVoteResp {
			deliver()
		} else if local || !r.disk.backlogged() {
			r.disk.whenDurable(deliver)
		}
	}
}

func (r *Roster) applyCommitted(m *pb.Message) {
	c := r.raft
	for _, e := range m.GetEntries() {
		r.applyEntry(e)
		c.applied = e.GetIndex()
		if e.GetType() == pb.EntryConfChangeV2 {
			var cc pb.ConfChangeV2
			must(proto.Unmarshal(e.GetData(), &cc))
			c.node.ApplyConfChange(&cc)
			r.saveBallot() // after a power cut, the new voters must know that they are
		}
		if l := r.lead; l != nil && e.GetTerm() == l.term && !l.established {
			r.establish()
		}
	}
	for _, reply := range m.GetResponses() {
		c.step(reply)
	}
	if c.applied == r.state.Version && c.log.compact(r.state) {
		r.saveBallot()
	}
}

func (r *Roster) sendRaft(m *pb.Message) {
	c, to := r.raft, seatID(m.GetTo())
	if seat, ok := r.state.seats.find(to); ok {
		c.meet(to, seat.Node, r.state.seats)
	}
	if r.lead != nil && !r.lead.ship(r.now, m) {
		return
	}
	body, err := proto.Marshal(m)
	must(err)
	// One node can have two seats, while one whose log it has lost is replaced.
	if node := c.nodes[to]; node != r.cfg.Node {
		r.send(r.peers.sessionOf(node), &raftMessage{Node: r.cfg.Node, Age: r.now.Sub(c.vouched), Body: body})
	}
}

func (c *consensus) meet(id seatID, node ids.Node, current seating) {
	if len(c.nodes) > 8*MaxVoters {
		maps.DeleteFunc(c.nodes, func(id seatID, _ ids.Node) bool { return !current.has(id) })
	}
	c.nodes[id] = node
}

func (m *raftMessage) handle(r *Roster, from route) {
	c, body := r.raft, new(pb.Message)
	if c == nil || r.peers.twin != "" || proto.Unmarshal(m.Body, body) != nil || body.GetTo() != uint64(c.Seat) {
		return
	}
	if !r.bind(m.Node, from.session) || r.now < c.wakeAt {
		return
	}
	sender := seatID(body.GetFrom())
	c.meet(sender, m.Node, r.state.seats)
	switch body.GetType() {
	case pb.MsgApp, pb.MsgHeartbeat, pb.MsgSnap:
		r.stepFromLeader(body, from.session)
	case pb.MsgAppResp, pb.MsgHeartbeatResp:
		r.hearFollower(sender)
		c.step(body)
	case pb.MsgPreVote, pb.MsgVote:
		r.doubtLeader()
		c.step(body)
	case pb.MsgVoteResp:
		r.countVote(body, m.Age)
	case pb.MsgPreVoteResp, pb.MsgTimeoutNow:
		c.step(body)
	default:
	}
}

func (r *Roster) stepFromLeader(m *pb.Message, from ids.Session) {
	c := r.raft
	if m.GetTerm() < c.Term {
		c.step(m)
		return
	}
	if m.GetType() == pb.MsgHeartbeat && m.GetCommit() > c.log.last {
		r.cfg.Log.Error("this voter has lost entries that it once saved, as if restored from a backup; it gives up its vote")
		r.dropSeat()
		return
	}
	r.vouch()
	c.step(m)
	r.hearLeader(seatID(m.GetFrom()))
	r.followLeader(m.GetTerm(), from)
}

// propose stamps a change and hands it to Raft. If that succeeds, the change is
// either applied or this node stops leading.
func (r *Roster) propose(ch *change) bool {
	l := r.lead
	ch.Stamp = l.clock(r.now)
	if r.raft.node.Propose(encode(nil, ch)) != nil {
		return false
	}
	l.lastStamp = ch.Stamp
	r.awaitQuorum()
	return true
}
