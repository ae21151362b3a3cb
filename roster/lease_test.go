package roster

import (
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
