package roster

import (
	"fmt"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

func raftKind(m message) pb.MessageType {
	var body pb.Message
	if m, ok := m.(*raftMessage); ok && proto.Unmarshal(m.Body, &body) == nil {
		return body.GetType()
	}
	return pb.MsgHup
}

func (w *world) randomPause(limit time.Duration) { w.run(time.Duration(w.rand.Int64N(int64(limit)))) }

func TestDeadMemberCostsOneLeaseAndSparesTheOthers(t *testing.T) {
	for _, length := range []time.Duration{lease, 100 * ms} {
		for _, size := range []int{3, 7} {
			var worst time.Duration
			for seed := range uint64(20) {
				w := newCluster(t, seed, size, withLease(length))
				w.randomPause(length)
				dead := w.leader()
				if seed%2 == 0 {
					dead = w.others(dead)[size-2]
				}
				dead.crash()
				worst = max(worst, w.awaitReady(length+length/50+10*ms))
				w.run(length)
				w.expectNoLapse(w.on()...)
			}
			t.Logf("lease %v, %d members: out of every view after at most %v", length, size, worst)
		}
	}
}

func TestLosingTheLeaderUnderPacketLossCostsNoLease(t *testing.T) {
	for seed := range uint64(150) {
		w := newCluster(t, seed, 3)
		w.loss = 0.2
		w.randomPause(lease)
		w.leader().crash()
		w.run(2 * lease)
		w.expectNoLapse(w.on()...)
	}
}

func TestLeaderThatCannotHearStepsDownInTime(t *testing.T) {
	for seed := range uint64(10) {
		w := newCluster(t, seed, 3)
		w.randomPause(lease)
		deaf := w.leader()
		for _, m := range w.others(deaf) {
			w.cut[[2]*machine{m, deaf}] = true
		}
		w.awaitReady(5*lease/2, w.others(deaf)...) // its own renewals still arrive for a while
		w.expectNoLapse(w.others(deaf)...)
	}
}

func TestMemberThatCannotHearIsExpelledAndStaysOut(t *testing.T) {
	w := newCluster(t, 1, 4)
	deaf := w.machines[3]
	for _, m := range w.others(deaf) {
		w.cut[[2]*machine{m, deaf}] = true
	}
	w.awaitReady(2*lease, w.others(deaf)...)
	epoch := w.leader().View().Epoch
	w.run(5 * lease)
	if w.leader().View().Epoch != epoch {
		w.fatalf("the view keeps changing")
	}
	w.heal()
	w.awaitReady(lease)
}

func TestHeavyLossExpelsNobody(t *testing.T) {
	for seed := range uint64(5) {
		w := newCluster(t, seed, 3+int(seed%2))
		w.loss = 0.3
		w.run(3 * time.Minute)
		w.expectNoLapse(w.on()...)
	}
}

func TestSlowDisksCostNoLease(t *testing.T) {
	for _, all := range []bool{false, true} {
		w := newCluster(t, 1, 3)
		w.leader().fsync = 3 * lease
		for _, m := range w.machines {
			if all {
				m.fsync = 3 * lease
			}
		}
		w.machines[1].must(NewEpoch{})
		w.machines[2].must(NewEpoch{})
		w.run(5 * lease)
		w.expectNoLapse(w.on()...)
	}
}

func TestSlowDisksStillElectALeader(t *testing.T) {
	w := newCluster(t, 1, 3)
	w.leader().crash()
	w.on()[1].fsync = time.Second
	w.awaitReady(30 * time.Second)
}

func TestVotersKeepThePaceOfTheShortestLease(t *testing.T) {
	w := newCluster(t, 1, 3, withLease(6*time.Second))
	hasty := w.add(0, withLease(200*ms)).start()
	w.awaitReady(time.Second)
	w.run(3 * time.Second)
	w.leader().crash()
	if took := w.awaitReady(7 * time.Second); took < 4*time.Second {
		w.fatalf("a member with a long lease was expelled after %v", took)
	}
	w.expectNoLapse(hasty)
}

func TestSlowerPaceCausesNoElection(t *testing.T) {
	for seed := range uint64(10) {
		w := newCluster(t, seed, 3, withLease(30*time.Second))
		term := w.leader().lead.term
		hasty := w.add(0, withLease(200*ms)).start()
		w.awaitReady(time.Second)
		w.randomPause(time.Second)
		hasty.stop()
		w.run(time.Minute)
		if w.leader().lead.term != term {
			w.fatalf("the leader was deposed")
		}
	}
}

func TestIdleTrafficIsSmallAndLinear(t *testing.T) {
	for _, c := range []struct{ members, limit int }{{3, 45}, {30, 12 * 30}} {
		w := newCluster(t, 1, c.members)
		w.packets = 0
		saves := w.leader().saves
		w.run(20 * time.Second)
		t.Logf("%d members: %d packets a second", c.members, w.packets/20)
		if w.packets/20 > c.limit || w.leader().saves != saves {
			w.fatalf("%d packets a second, and %d writes", w.packets/20, w.leader().saves-saves)
		}
	}
}

func TestVotersRelayForAMemberCutFromTheLeader(t *testing.T) {
	for _, index := range []int{1, 3} {
		w := newCluster(t, 1, 4)
		far := w.machines[index]
		w.sever(far, w.leader())
		w.run(3 * lease)
		far.must(SetPolicy{Pattern: "*"})
		w.expectNoLapse(w.on()...)

		late := w.add(0)
		w.sever(late, w.leader())
		late.start()
		w.awaitReady(lease)
	}
}

func TestMemberThatDoesNotEnterAnEpochIsExpelled(t *testing.T) {
	w := newCluster(t, 1, 3)
	stuck := w.machines[2]
	stuck.stuckAt = stuck.View().Epoch
	self := stuck.Self()
	w.machines[0].must(NewEpoch{})
	if took := w.await("expulsion", 3*lease, func() bool { return stuck.Self() != self }); took < lease {
		w.fatalf("expelled after only %v", took)
	}
	w.expectNoLapse(w.others(stuck)...)
}

func TestNewViewIsPushedAtOnce(t *testing.T) {
	w := newCluster(t, 1, 8)
	for range 10 {
		w.randomPause(lease)
		epoch := w.leader().View().Epoch + 1
		w.machines[7].submit(NewEpoch{})
		w.await("new view everywhere", 5*ms, func() bool {
			for _, m := range w.machines {
				if m.View().Epoch != epoch {
					return false
				}
			}
			return true
		})
	}
}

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
