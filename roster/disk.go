package roster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/clock"
)

// The stored records.
const (
	keyFormat   = "format"
	keyLineage  = "cluster"
	keyFounding = "founding"
	keyVote     = "raft/vote"
	keySnapshot = "raft/snapshot"
	keyLog      = "raft/log/"

	format = "1"
)

func logKey(index uint64) string { return fmt.Sprintf("%s%016x", keyLog, index) }

// disk has one batch in flight, and gathers the next meanwhile.
type disk struct {
	records []Record
	// gathered waits for records to be written; inFlight for the batch with the host.
	gathered, inFlight []func()
	busy               bool
	since              clock.Instant
	// latency is how long the last batch took.
	latency time.Duration
}

func (d *disk) put(key string, value []byte) {
	d.records = append(d.records, Record{Key: key, Value: value})
}

func (d *disk) idle() bool { return !d.busy && len(d.records) == 0 }

// whenDurable runs f once everything put so far is on disk.
func (d *disk) whenDurable(f func()) {
	switch {
	case len(d.records) > 0:
		d.gathered = append(d.gathered, f)
	case d.busy:
		d.inFlight = append(d.inFlight, f)
	default:
		f()
	}
}

// backlogged reports that a stuck disk has so much waiting on it that replies should be dropped.
func (d *disk) backlogged() bool { return len(d.gathered)+len(d.inFlight) > 4096 }

func (r *Roster) flushDisk() {
	d := &r.disk
	if d.busy || len(d.records) == 0 {
		return
	}
	records := d.records
	d.records, d.gathered, d.inFlight = nil, nil, d.gathered
	d.busy, d.since = true, r.now
	r.host.Save(records)
}

// Saved says that the oldest batch given to Host.Save is durable.
func (r *Roster) Saved(now clock.Instant) {
	r.now = now
	d := &r.disk
	done := d.inFlight
	d.inFlight, d.busy, d.latency = nil, false, now.Sub(d.since)
	for _, f := range done {
		f()
	}
	r.settle()
}

// ballot is Raft's hard state, and the seat that it belongs to.
type ballot struct {
	Seat               seatID
	Term, Vote, Commit uint64
}

func (b *ballot) code(c *coder) {
	codeUint(c, &b.Seat)
	codeUint(c, &b.Term)
	codeUint(c, &b.Vote)
	codeUint(c, &b.Commit)
	c.require(b.Seat != 0)
}

func errDamaged(what string) error {
	return fmt.Errorf("the data directory is damaged (%s): move it aside, and this machine joins as a new node", what)
}

func (r *Roster) load(saved []Record) error {
	if len(saved) == 0 {
		return nil
	}
	records := make(map[string][]byte, len(saved))
	var log []string
	for _, record := range saved {
		records[record.Key] = record.Value
		if strings.HasPrefix(record.Key, keyLog) {
			log = append(log, record.Key)
		}
	}
	slices.Sort(log)
	if stored := records[keyFormat]; stored == nil {
		return errDamaged("it has no format record")
	} else if string(stored) != format {
		return fmt.Errorf("the data directory has format %q, and this peer reads format %s: run the version that wrote it", stored, format)
	}
	if b := records[keyLineage]; b != nil && decode(b, &r.lineage) != nil {
		return errDamaged("its cluster record is malformed")
	}
	if b := records[keyFounding]; b != nil {
		r.founder.pledge = new(founding)
		if decode(b, r.founder.pledge) != nil {
			return errDamaged("its founding record is malformed")
		}
	}
	if records[keyVote] == nil && records[keySnapshot] == nil && len(log) == 0 {
		return nil
	}
	if err := r.loadRaft(records, log); err != nil {
		return errDamaged(err.Error())
	}
	return nil
}

func (r *Roster) loadRaft(records map[string][]byte, log []string) error {
	var vote ballot
	if decode(records[keyVote], &vote) != nil {
		return errors.New("its vote is missing or malformed")
	}
	s, err := decodeState(records[keySnapshot])
	if err != nil || s.Cluster != r.cluster() {
		return errors.New("its snapshot is missing or malformed")
	}
	entries := make([]*pb.Entry, len(log))
	for i, key := range log {
		var e logEntry
		if decode(records[key], &e) != nil || e.GetIndex() != s.Version+1+uint64(i) {
			return errors.New("its log is malformed or has a gap")
		}
		entries[i] = e.Entry
	}
	if vote.Commit < s.Version || vote.Commit > s.Version+uint64(len(entries)) {
		return errors.New("its log is cut short")
	}
	r.setState(s)
	r.startRaft(vote, entries, len(records[keySnapshot]))
	r.raft.wakeAt = r.now.Add(listenTime)
	r.planCampaign(listenTime)
	return nil
}
