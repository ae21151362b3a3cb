package roster

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

func (m *machine) recover(floor ids.Epoch) (err error) {
	m.call(m.Roster, func() { err = m.Recover(m.clock(), floor) })
	return err
}

func TestRecovery(t *testing.T) {
	for _, survivor := range []int{2, 3} {
		w := newCluster(t, 1, 4)
		m := w.machines
		if err := m[survivor].recover(0); !errors.Is(err, api.ErrRefused) {
			w.fatalf("recovery of a healthy cluster: %v", err)
		}
		booking, hold := m[0].reservation(1), m[0].reservation(2)
		booking.Booking, hold.TTL = true, 10*time.Second
		m[0].must(booking)
		m[0].must(hold)
		w.run(lease)
		old := *m[0].View()
		w.isolate(m[0], m[1])
		w.run(2 * lease)

		const floor = 1 << 20
		if err := m[survivor].recover(floor); err != nil {
			w.fatalf("%v", err)
		}
		if took := w.awaitReady(11*time.Second, m[2], m[3]); took < hold.TTL*99/100 {
			w.fatalf("the longest ttl was not waited out: %v", took)
		}
		v := m[3].View()
		if v.Cluster == old.Cluster || v.Epoch <= floor || v.Version <= old.Version || len(v.Reservations) != 1 || v.Reservations[booking.ID] == nil {
			w.fatalf("recovered to %+v", v)
		}
		// The old majority was alive after all.
		w.heal()
		w.awaitReady(2 * lease)
		if m[0].View().Cluster != v.Cluster {
			w.fatalf("the old majority was not caught")
		}
	}
}

func TestRecoveryWithoutStateNeedsAFloor(t *testing.T) {
	w := newCluster(t, 1, 2)
	m := w.machines[1]
	w.machines[0].crash()
	m.crash()
	m.start()
	if err := m.recover(0); !errors.Is(err, api.ErrRefused) {
		w.fatalf("with no floor: %v", err)
	}
	if err := m.recover(ids.MaxEpoch); !errors.Is(err, api.ErrInvalid) {
		w.fatalf("with an absurd floor: %v", err)
	}
	if err := m.recover(50); err != nil {
		w.fatalf("%v", err)
	}
	w.run(10 * ms)
	m.crash()
	m.start()
	if took := w.awaitReady(2 * lease); took < lease*99/100 {
		w.fatalf("a restart cut the wait to %v", took)
	}
}

func TestOneOfTwoClustersYields(t *testing.T) {
	w := newWorld(t, 1)
	w.severalClusters = true
	for range 6 {
		w.add(3)
	}
	winners, losers := w.machines[:3], w.machines[3:]
	w.isolate(winners...)
	for _, m := range w.machines {
		m.start()
	}
	w.awaitReady(lease, winners...)
	w.awaitReady(lease, losers...)
	if winners[0].cluster() > losers[0].cluster() {
		winners, losers = losers, winners
	}
	// One link is enough to stop them all.
	delete(w.cut, [2]*machine{winners[2], losers[2]})
	delete(w.cut, [2]*machine{losers[2], winners[2]})
	w.run(lease / 2)
	for range 2 {
		for _, m := range losers {
			if m.ready() || !m.Halted() || !strings.Contains(m.Reason(), "another cluster") {
				w.fatalf("%s carries on", m.config.Name)
			}
		}
		if !winners[2].warns("another cluster") || !losers[2].warns("another cluster") {
			w.fatalf("the meeting goes unreported")
		}
		w.run(time.Minute)
	}
	w.expectNoLapse(winners...)
	for _, m := range winners {
		m.crash()
	}
	w.awaitReady(3 * conflictLife)
}

func TestTwinIsKeptOut(t *testing.T) {
	for _, size := range []int{1, 3, 4} {
		for i := range size {
			for _, direct := range []bool{true, false} {
				w := newCluster(t, 1, size)
				original, leader := w.machines[i], w.leader()
				if size == 1 && !direct {
					continue
				}
				term, epoch := leader.lead.term, leader.View().Epoch
				copied := w.add(size, func(c *Config) { *c = original.config })
				if copied.stored = maps.Clone(original.stored); !direct {
					w.sever(original, copied)
				}
				copied.start()
				w.run(3 * lease)
				if !copied.Halted() || !strings.Contains(copied.Reason(), "disk image") {
					w.fatalf("the twin of m%d is not caught (direct: %v)", i, direct)
				}
				if leader.lead == nil || leader.lead.term != term || leader.View().Epoch != epoch {
					w.fatalf("the twin disturbed the cluster")
				}
				w.expectNoLapse(w.others(copied)...)
				// Though it is now the younger, the original does not yield to a known twin.
				original.crash()
				original.start()
				w.awaitReady(2*lease, w.others(copied)...)
			}
		}
	}
}
