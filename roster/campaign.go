package roster

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/clock"
)

// election is a voter's part in replacing a leader before any lease suffers.
type election struct {
	lastLeader  seatID
	leaderHeard clock.Instant
	campaignAt  clock.Instant
	// failed counts the terms since there was a leader.
	failed int

	// requests are the running campaign's, which are repeated at canvassAt.
	requests  []*pb.Message
	canvassAt clock.Instant
	// othersVouched is the latest time that a vote of this term has reported.
	othersVouched clock.Instant
}

// planCampaign gives this voter its turn after the wait: by rank, and later if its disk is slow.
func (r *Roster) planCampaign(wait time.Duration) {
	c := r.raft
	mine, _ := r.state.seats.find(c.Seat)
	for _, seat := range r.state.seats {
		if seat.Role != learner && seat.ID != c.lastLeader && byRank(seat.Voter, mine.Voter) < 0 {
			wait += r.pace.stagger()
		}
	}
	if r.disk.latency > r.pace.stagger() {
		wait += 2 * r.pace.stagger()
	}
	c.campaignAt = r.now.Add(wait)
}

func (r *Roster) hearLeader(id seatID) {
	c := r.raft
	c.lastLeader, c.leaderHeard, c.failed = id, r.now, 0
	r.planCampaign(r.pace.silence())
}

// doubtLeader frees this voter to vote: while it knows a leader, Raft ignores candidates.
func (r *Roster) doubtLeader() {
	if c := r.raft; r.now.Sub(c.leaderHeard) >= r.pace.doubt() {
		_ = c.node.ForgetLeader() // it cannot fail
	}
}

func (m *resign) handle(r *Roster, _ route) {
	if c := r.raft; c != nil && r.lead == nil && m.Term == c.Term && c.leader != 0 {
		_ = c.node.ForgetLeader() // it cannot fail
		r.planCampaign(0)
	}
}

// roundTime doubles with each failed term, so that slow disks get to finish one.
func (r *Roster) roundTime() time.Duration {
	return r.jitter(max(2*r.pace.stagger(), 20*time.Millisecond) << min(max(r.raft.failed-1, 0), 6))
}

func (r *Roster) campaign() {
	c := r.raft
	c.campaignAt = r.now.Add(r.roundTime())
	seat, seated := r.state.seats.find(c.Seat)
	// A vote that is still being written may yet win the last round.
	voting := c.failed > 0 && !r.disk.idle()
	if seated && seat.Role != learner && !voting && !r.me.leaving && r.peers.twin == "" {
		c.requests = nil
		_ = c.node.Campaign() // it cannot fail
	}
}

// noteRequest keeps a request for a vote, since Raft sends each only once.
func (r *Roster) noteRequest(m *pb.Message) {
	c := r.raft
	if kind := m.GetType(); kind == pb.MsgPreVote || kind == pb.MsgVote {
		c.requests = slices.DeleteFunc(c.requests, func(old *pb.Message) bool { return old.GetTo() == m.GetTo() })
		c.requests = append(c.requests, m)
		r.planCanvass()
	}
}

func (r *Roster) planCanvass() {
	c := r.raft
	c.canvassAt = r.now.Add(r.pace.backoff(r.now.Sub(c.vouched)))
}

func (r *Roster) canvass() {
	c := r.raft
	c.canvassAt = clock.Never
	for _, m := range c.requests {
		r.sendRaft(m)
		r.planCanvass()
	}
}

func (r *Roster) countVote(m *pb.Message, age time.Duration) {
	c := r.raft
	if m.GetTerm() == c.Term && !m.GetReject() {
		c.othersVouched = max(c.othersVouched, r.now.Add(-clock.LessDrift(age)))
	}
	if r.disk.backlogged() {
		return
	}
	// Others' votes alone could elect a candidate whose own term is not on disk,
	// and which a crash would then let lead the same term twice.
	r.disk.whenDurable(func() {
		if r.raft == c {
			c.step(m)
		}
	})
}

func (r *Roster) roleChanged(newTerm bool) {
	c := r.raft
	status := c.node.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	c.leader = seatID(status.Lead)
	if status.RaftState == raft.StateFollower || leads {
		c.requests = nil
	}
	// Renewals wait inside the leader, so none outlives the term it arrived in.
	if r.lead != nil && (!leads || newTerm) {
		r.stopLeading()
	}
	if newTerm && !leads {
		c.othersVouched = 0
		if c.leader == 0 {
			c.failed++
			c.campaignAt = r.now.Add(r.roundTime())
		}
	}
	if leads && r.lead == nil {
		c.campaignAt, c.failed = clock.Never, 0
		r.startLeading(max(c.vouched, c.othersVouched))
	}
}
