package roster

import (
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// The stored log is folded into a snapshot once it passes both one of these
// and the snapshot's own size, so that the cost per entry is constant.
const (
	compactEntries = 1024
	compactBytes   = 256 << 10
)

// raftLog is Raft's storage. Entries enter it at once, ahead of the disk, so a
// slow disk delays only the replies that promise durability.
type raftLog struct {
	*raft.MemoryStorage
	roster *Roster
	// The disk has a snapshot at base, and the entries from there to last.
	base, last             uint64
	snapshotSize, tailSize int
}

func snapshotOf(s *state, data []byte) *pb.Snapshot {
	return &pb.Snapshot{
		Data:     data,
		Metadata: &pb.SnapshotMetadata{Index: new(s.Version), Term: new(s.term), ConfState: s.seats.confState()},
	}
}

// Snapshot is made on demand, so it always has the seat that it is meant for.
func (l *raftLog) Snapshot() (*pb.Snapshot, error) {
	s := l.roster.state
	if !l.leadsTo(s) {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return snapshotOf(s, encode(nil, s)), nil
}

// leadsTo reports whether the log has the state's last entry. An update may have brought it instead.
func (l *raftLog) leadsTo(s *state) bool {
	term, err := l.Term(s.Version)
	return err == nil && term == s.term
}

// must stops the peer when an invariant of Raft's storage is broken.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("roster: %w", err))
	}
}

func (l *raftLog) erase(from, to uint64) {
	for index := from; index <= to; index++ {
		l.roster.disk.put(logKey(index), nil)
	}
}

func (l *raftLog) append(entries []*pb.Entry) {
	if len(entries) == 0 {
		return
	}
	must(l.Append(entries))
	for _, e := range entries {
		l.roster.disk.put(logKey(e.GetIndex()), encode(nil, &logEntry{e}))
		l.tailSize += len(e.GetData())
	}
	last := entries[len(entries)-1].GetIndex()
	l.erase(last+1, l.last)
	l.last = last
}

// restore replaces the whole log by a leader's snapshot.
func (l *raftLog) restore(snapshot *pb.Snapshot) {
	must(l.ApplySnapshot(&pb.Snapshot{Metadata: snapshot.GetMetadata()}))
	l.erase(l.base+1, l.last)
	l.last = snapshot.GetMetadata().GetIndex()
	l.saveSnapshot(l.last, snapshot.GetData())
}

func (l *raftLog) saveSnapshot(index uint64, data []byte) {
	l.roster.disk.put(keySnapshot, data)
	l.base, l.snapshotSize, l.tailSize = index, len(data), 0
}

// compact folds the log up to s, if it is long, and reports whether it did.
// Memory keeps the entries since the snapshot before, for nodes that lag.
func (l *raftLog) compact(s *state) bool {
	const entryOverhead = 256
	entries := int(s.Version - l.base)
	if entries < compactEntries && l.tailSize < compactBytes || l.tailSize+entries*entryOverhead < l.snapshotSize {
		return false
	}
	if first, _ := l.FirstIndex(); l.base >= first {
		must(l.Compact(l.base))
	}
	l.erase(l.base+1, s.Version)
	l.saveSnapshot(s.Version, encode(nil, s))
	return true
}

// quietLogger drops the Raft library's narration and keeps its panics.
type quietLogger struct{}

func (quietLogger) Debug(...any)                   {}
func (quietLogger) Debugf(string, ...any)          {}
func (quietLogger) Info(...any)                    {}
func (quietLogger) Infof(string, ...any)           {}
func (quietLogger) Warning(...any)                 {}
func (quietLogger) Warningf(string, ...any)        {}
func (quietLogger) Error(...any)                   {}
func (quietLogger) Errorf(string, ...any)          {}
func (quietLogger) Fatal(v ...any)                 { panic(fmt.Sprint(v...)) }
func (quietLogger) Fatalf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
func (quietLogger) Panic(v ...any)                 { panic(fmt.Sprint(v...)) }
func (quietLogger) Panicf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
