package roster

import (
	"fmt"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// The old leader and a member are cut off together. Were it to answer without
// a quorum, that member would have a lease when the others expel it.
func TestDeposedLeaderAnswersNothing(t *testing.T) {
	w := newCluster(t, 1, 4)
	old, member := w.leader(), w.machines[3]
	w.isolate(old, member)
	w.run(ms)
	before := member.Lease()
	w.awaitReady(2*lease, w.others(old, member)...)
	if member.Lease() != before {
		w.fatalf("a leader with no quorum renewed a lease")
	}
}

// A renewal that arrives during a read must wait for the next: the replies to
// this one may be from before another leader's election.
func TestRenewalWaitsForAReadThatBeganAfterIt(t *testing.T) {
	w := newCluster(t, 1, 4)
	old, member := w.leader(), w.machines[3]
	var held []func()
	w.intercept = func(_, to *machine, m message, deliver func()) bool {
		hold := to == old && raftKind(m) == pb.MsgHeartbeatResp
		if hold {
			held = append(held, deliver)
		}
		return hold
	}
	w.await("reply to a heartbeat", lease, func() bool { return len(held) > 0 })
	w.isolate(old, member)
	cutAt := member.clock()
	w.run(lease / 5)
	for _, deliver := range held {
		deliver()
	}
	w.awaitReady(2*lease, w.others(old, member)...)
	if member.Lease().Sent > cutAt {
		w.fatalf("an old read vouched for a later renewal")
	}
}

// A sole voter's ReadIndex succeeds at once, even before it has replayed an
// expulsion that it committed ahead of a crash.
func TestLeaderAnswersOnlyAfterAnEntryOfItsTerm(t *testing.T) {
	w := newCluster(t, 1, 1)
	sole, member := w.machines[0], w.add(0).start()
	w.awaitReady(lease)
	w.isolate(member)
	w.awaitReady(2*lease, sole)
	sole.crash()
	w.heal()
	sole.fsync = lease / 2
	sole.start()
	old := member.Self()
	w.awaitReady(10 * lease)
	if member.Self() == old {
		w.fatalf("an expelled member came back as itself")
	}
}

func TestNoRenewalOnceAnExpulsionIsProposed(t *testing.T) {
	w := newCluster(t, 1, 4)
	member, leader := w.machines[3], w.leader()
	self := member.Self()
	w.isolate(member)
	for _, m := range w.machines {
		m.fsync = lease / 2
	}
	w.await("proposed expulsion", 2*lease, func() bool { return leader.raft.Commit < leader.raft.log.last })
	w.heal()
	w.await("rejoin", 3*lease, func() bool { return member.ready() && member.Self() != self })
}

// The first in line to lead has been out of touch, so only the other voter
// knows how recently the old leader renewed leases.
func TestNewLeaderCountsFromTheLatestVoteOfItsQuorum(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("witness restarts: ", restart), func(t *testing.T) {
			w := newCluster(t, 1, 4)
			old, member := w.leader(), w.machines[3]
			heir, witness := w.others(old, member)[0], w.others(old, member)[1]
			w.sever(heir, old)
			w.intercept = func(from, _ *machine, m message, _ func()) bool {
				return from == witness && raftKind(m) == pb.MsgPreVote
			}
			w.run(3 * lease)
			w.isolate(old, member)
			if restart {
				witness.crash()
				witness.start()
			}
			w.awaitReady(3*lease, heir, witness)
			if w.leader() != heir {
				w.fatalf("the scenario needs the voter that was out of touch to lead")
			}
		})
	}
}

// Here the old leader itself is the only witness in the new leader's quorum.
func TestLeadersOwnReadsCountInItsVote(t *testing.T) {
	w := newCluster(t, 1, 4)
	old, member := w.leader(), w.machines[3]
	heir, witness := w.others(old, member)[0], w.others(old, member)[1]
	w.sever(heir, old)
	w.run(3 * lease)
	w.isolate(witness, member)
	w.await("stepping down", lease, func() bool { return old.lead == nil })
	w.heal()
	w.isolate(witness, member)
	w.awaitReady(2*lease, old, heir)
}

// With every vote reporting an old age, the new leader's own must count.
func TestNewLeaderCountsItsOwnAge(t *testing.T) {
	w := newCluster(t, 1, 4)
	old, member := w.leader(), w.machines[3]
	heir, absent := w.others(old, member)[0], w.others(old, member)[1]
	w.sever(absent, old)
	w.intercept = func(from, _ *machine, m message, _ func()) bool {
		return from == absent && raftKind(m) == pb.MsgPreVote
	}
	w.run(3 * lease)
	w.isolate(old, member)
	w.awaitReady(2*lease, heir, absent)
}

func TestVotesAndEntriesArePromisedOnlyFromDisk(t *testing.T) {
	w := newCluster(t, 1, 3)
	for _, m := range w.machines {
		m.fsync = 50 * ms
	}
	promises := 0
	w.intercept = func(from, _ *machine, m message, _ func()) bool {
		var body pb.Message
		var vote ballot
		if raw, ok := m.(*raftMessage); !ok || proto.Unmarshal(raw.Body, &body) != nil || body.GetReject() {
			return false
		}
		must(decode(from.stored[keyVote], &vote))
		switch kind := body.GetType(); {
		case kind == pb.MsgVoteResp && (vote.Term != body.GetTerm() || vote.Vote != body.GetTo()):
			w.fatalf("a vote left before it was stored")
		case kind == pb.MsgAppResp && (from.stored[logKey(body.GetIndex())] == nil || vote.Term != body.GetTerm()):
			w.fatalf("an entry was acknowledged before it and its term were stored")
		case kind == pb.MsgVoteResp || kind == pb.MsgAppResp:
			promises++
		}
		return false
	}
	w.leader().crash()
	w.awaitReady(2 * lease)
	if promises < 3 {
		w.fatalf("only %d promises were seen", promises)
	}
}

func TestCandidateLeadsOnlyOnceItsTermIsStored(t *testing.T) {
	w := newCluster(t, 1, 5)
	w.leader().crash()
	first := w.on()[0]
	first.fsync = 20 * ms
	w.await("leader", lease, func() bool { return first.lead != nil })
	var vote ballot
	if decode(first.stored[keyVote], &vote) != nil || vote.Term != first.lead.term {
		w.fatalf("it leads term %d with term %d on disk", first.lead.term, vote.Term)
	}
}

func TestReturningVoterDoesNotDisturbTheLeader(t *testing.T) {
	w := newCluster(t, 1, 3)
	leader := w.leader()
	term, away := leader.lead.term, w.others(leader)[0]
	w.isolate(away)
	w.run(10 * time.Minute)
	w.heal()
	w.awaitReady(lease / 2)
	w.sever(away, leader)
	w.run(3 * lease)
	if leader.lead == nil || leader.lead.term != term {
		w.fatalf("the leader was deposed")
	}
}
