// Package job is what the benchmark and its workers say to each other.
package job

import (
	"net/netip"
	"time"
)

// Driver names a way of taking locks.
type Driver string

// The drivers.
const (
	Dial      Driver = "dial"
	Open      Driver = "open"
	Command   Driver = "command"
	Redis     Driver = "redis"
	Redlock   Driver = "redlock"
	Etcd      Driver = "etcd"
	ZooKeeper Driver = "zookeeper"
	// FloorOpen sends packets itself, and for a FloorDial worker on its socket.
	FloorOpen Driver = "floor-open"
	FloorDial Driver = "floor-dial"
)

// The rivals' client ports.
const (
	RedisPort     = 6379
	EtcdPort      = 2379
	ZooKeeperPort = 2181
)

// Setup tells a worker what to connect to.
type Setup struct {
	Driver Driver
	// Control is the socket on which it takes jobs, and Board the witness's file.
	Control, Board string
	// Hosts are the addresses of all hosts, of which its own is Hosts[Self].
	Hosts []netip.Addr
	Self  int
	Peer  Peer
}

// Peer is the peer to dial or to open. The floor uses only its Socket.
type Peer struct {
	Socket, KeyFile, DataDir string
	Expect                   int
	Coordinates              bool
}

// Op is what one cycle does.
type Op string

// The operations. The rivals know only Lock.
const (
	Lock    Op = "lock"
	Shared  Op = "shared" // client 0 of several is a writer
	Slots   Op = "slots"  // of Size
	Any     Op = "any"    // of Size names
	All     Op = "all"    // of Size names
	Try     Op = "try"
	TryBusy Op = "try-busy" // a name that someone else holds
	Book    Op = "book"
	Once    Op = "once"
	List    Op = "list"     // all names, of which there must be Size
	Watch   Op = "watch"    // until its first state
	NewView Op = "new-view" // change a policy, then lock
	Exec    Op = "exec"     // run Args
)

// Job is a number of clients, each repeating a cycle.
type Job struct {
	Op   Op
	Size int
	Args []string
	// Name is the name that all clients lock or, with Fresh, the prefix of names used once each.
	Name  string
	Fresh bool
	// Clients is how many run on each host. They are numbered across hosts, from First on this one.
	Clients, First int
	// Work is how long a client keeps the lock, so that an overlap has time to show.
	Work time.Duration
	// Clients begin at Start, and do at least one cycle. Those of the WarmUp are not counted.
	Start            time.Time
	WarmUp, Duration time.Duration
	TimeWaits        bool
	Floor            Floor
}

// End is when clients stop beginning cycles.
func (j Job) End() time.Time { return j.Start.Add(j.WarmUp + j.Duration) }

// Floor is the packets of one cycle.
type Floor struct {
	// Asks is how many other hosts must answer, and Batch for how many locks at once.
	Asks, Batch int
	// Pass, in place of asking, hands one packet round the hosts.
	Pass bool
}

// Result is one host's part of a job.
type Result struct {
	// Rate is cycles a second. Handovers counts only those that followed another client's.
	Rate, Handovers float64
	Waits           []time.Duration
	// Total is all cycles from the job's Start until Finished, warm-up included.
	Total    int
	Finished time.Time
}

// Background is what a worker keeps going while others are measured.
type Background struct {
	// Holds is how many names it holds: Name, then Name/1, Name/2 and so on.
	Name     string
	Holds    int
	Watchers int
}

// None is an empty argument or reply.
type None struct{}
