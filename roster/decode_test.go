package roster

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// busyVoter has run every part of the protocol.
func busyVoter(t testing.TB, seen func(message)) *machine {
	w := newWorld(t, 1)
	w.intercept = func(_, _ *machine, m message, _ func()) bool { seen(m); return false }
	for range 4 {
		w.add(3).start()
	}
	w.awaitReady(lease)
	m := w.machines[3]
	w.sever(m, w.leader())
	m.book(1, time.Hour)
	m.must(SetPolicy{Pattern: "*", Algorithm: ids.Ring})
	m.must(Mark{Name: "report", Period: 1})
	m.stop()
	return w.machines[0]
}

func FuzzFrame(f *testing.F) {
	seeded := map[messageKind]int{}
	busyVoter(f, func(m message) {
		if seeded[m.kind()]++; seeded[m.kind()] < 4 {
			f.Add(encode(nil, &frame{Cluster: 1, message: m}))
		}
	})
	f.Fuzz(func(t *testing.T, b []byte) {
		var first, second frame
		if decode(b, &first) != nil {
			return
		}
		again := encode(nil, &first)
		if decode(again, &second) != nil || !bytes.Equal(again, encode(nil, &second)) {
			t.Errorf("%x does not survive a round trip", b)
		}
	})
}

func FuzzStateAndEntry(f *testing.F) {
	m := busyVoter(f, func(message) {})
	member, id := m.Self(), ids.Hold{Node: m.w.machines[3].config.Node, Fence: 1}
	for _, c := range []Command{
		m.reservation(2), Unreserve{id}, Extend{id, 1}, Break{id, "ops"}, Reclaim{[]ids.Hold{id}}, Mark{"a", 1},
		SetPolicy{"a", ids.Ring}, UnsetPolicy{"*"}, NewEpoch{}, Forget{id.Node},
	} {
		f.Add(encode(nil, m.state), encode(nil, &change{Batches: []batch{{member, 1, [][]byte{encode(nil, &anyCommand{c})}}}}))
	}
	f.Fuzz(func(t *testing.T, snapshot, entry []byte) {
		s, err := decodeState(snapshot)
		if err != nil {
			return
		}
		s.apply(&pb.Entry{Index: new(uint64(2)), Data: entry})
		stored := encode(nil, s)
		if loaded, err := decodeState(stored); err != nil || !bytes.Equal(stored, encode(nil, loaded)) {
			t.Errorf("the state does not survive a round trip: %v", err)
		}
	})
}

func FuzzRecords(f *testing.F) {
	f.Add(encode(nil, &lineage{1, 2}))
	f.Add(encode(nil, &ballot{Seat: 1, Term: 2}))
	f.Add(encode(nil, &founding{Cluster: 1, Seats: seating{{ID: 1, Role: voter}}}))
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, v := range []coded{new(lineage), new(ballot), new(founding), new(logEntry)} {
			if decode(b, v) == nil && len(encode(nil, v)) > len(b) {
				t.Errorf("%T grew from %x", v, b)
			}
		}
	})
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	m := busyVoter(t, func(message) {})
	intact := m.stored
	refused := func(want string) {
		t.Helper()
		if _, err := New(m.clock(), m.config, m.records(), m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
		m.stored = maps.Clone(intact)
	}
	m.stored = maps.Clone(intact)
	for _, key := range []string{keyFormat, keyLineage, keyVote, keySnapshot, logKey(2)} {
		delete(m.stored, key)
		refused("damaged")
		if m.stored[key] = intact[key][:len(intact[key])-1]; key == keyFormat {
			refused("run the version that wrote it")
		} else {
			refused("damaged")
		}
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for _, cfg := range []Config{{Lease: MinLease - 1}, {Lease: MaxLease + 1}, {Expect: -1}, {Expect: MaxMembers + 1}, {Name: strings.Repeat("n", 256)}} {
		if _, err := New(1, cfg, nil, nil); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}
