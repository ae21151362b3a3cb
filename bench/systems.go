package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/rig"
	"github.com/peer/peer/internal/lab"
)

// way is an interface of peer. Another needs an entry in ways and a driver in the worker.
type way struct {
	label  string
	driver job.Driver
}

func ways() []way { return []way{{"command", job.Command}, {"Dial", job.Dial}, {"Open", job.Open}} }

func algorithms() []peer.Algorithm { return []peer.Algorithm{peer.Broadcast, peer.Central, peer.Ring} }

// system is something that takes locks, with a worker on each host.
type system struct {
	label   string
	workers []*rig.Worker
	// cluster and algorithm are set for peer.
	cluster   *rig.Cluster
	algorithm peer.Algorithm
	// asks is set for the floor: how many other hosts it asks about a fresh name.
	asks int
}

// using calls f with the system's algorithm in force.
func (s system) using(f func() error) error {
	if s.cluster == nil {
		return f()
	}
	return s.cluster.Using(s.algorithm, f)
}

// profilable lists the processes of peer that can be profiled.
func (s system) profilable() []*rig.Worker {
	if s.cluster == nil {
		return nil
	}
	if s.workers[0].Driver == job.Open || s.workers[0].Driver == job.Command {
		return s.cluster.Workers
	}
	return slices.Concat(s.cluster.Workers, s.workers)
}

func (r *run) wantsWay(w way) bool { return r.systems.has("peer", string(w.driver)) }

// startWay starts a cluster, and workers that use it in that way.
func (r *run) startWay(lan *rig.LAN, w way) (s system, err error) {
	// `peer up` has no profiler, so for --profile its peer runs in a worker.
	if w.driver == job.Open || r.profile != "" {
		s.cluster, err = lan.OpenPeers()
	} else {
		s.cluster, err = lan.StartPeers()
	}
	if err != nil {
		return s, err
	}
	s.label, s.algorithm, s.workers = w.label, s.cluster.Default, s.cluster.Workers
	if w.driver != job.Open {
		s.workers, err = lan.StartWorkers(w.driver, s.cluster.Peers)
	}
	return s, err
}

func peerLabel(way string, algorithm peer.Algorithm) string { return way + " " + algorithm.String() }

// withAlgorithms makes a system of peer into one for each algorithm that the filter lets pass.
func (r *run) withAlgorithms(s system) (all []system) {
	for _, a := range algorithms() {
		if r.algorithms.has(a.String()) || a == s.cluster.Default && r.algorithms.has("default") {
			all = append(all, system{label: peerLabel(s.label, a), workers: s.workers, cluster: s.cluster, algorithm: a})
		}
	}
	return all
}

// The rivals' labels. In lower case they are their drivers' names.
const (
	redis     = "Redis"
	redlock   = "Redlock"
	etcd      = "etcd"
	zooKeeper = "ZooKeeper"
)

func (r *run) startRivals(lan *rig.LAN) (all []system, err error) {
	var redisServers []*lab.Process
	startRedis := func() (_ []*lab.Process, err error) {
		if redisServers == nil {
			redisServers, err = lan.StartRedis()
		}
		return redisServers, err
	}
	for _, rival := range []struct {
		label  string
		start  func() ([]*lab.Process, error)
		warmUp time.Duration
	}{
		{redis, startRedis, 0},
		{redlock, startRedis, 0},
		{etcd, lan.StartEtcd, 300 * time.Millisecond},
		{zooKeeper, lan.StartZooKeeper, 2 * time.Second},
	} {
		driver := job.Driver(strings.ToLower(rival.label))
		if !r.systems.has(string(driver)) {
			continue
		}
		servers, err := rival.start()
		if err != nil {
			return nil, err
		}
		workers, err := lan.StartWorkers(driver, nil)
		if err != nil {
			_, exited := rig.Read(servers)
			return nil, errors.Join(err, exited)
		}
		// This opens connections, loads scripts and lets Java compile.
		if _, err := lan.Run(workers, job.Job{Op: job.Lock, Name: r.newName(), Fresh: true, Clients: 16, Duration: rival.warmUp}); err != nil {
			return nil, err
		}
		all = append(all, system{label: rival.label, workers: workers})
	}
	return all, nil
}

func startFloor(lan *rig.LAN) ([]system, error) {
	var sockets []job.Peer
	for range lan.Hosts {
		sockets = append(sockets, job.Peer{Socket: lan.Path("floor")})
	}
	direct, err := lan.StartWorkers(job.FloorOpen, sockets)
	if err != nil {
		return nil, err
	}
	dialled, err := lan.StartWorkers(job.FloorDial, sockets)
	return []system{
		{label: "floor, Dial", workers: dialled, asks: 2},
		{label: "floor, Open", workers: direct, asks: 2},
		{label: "floor, Dial, asking one", workers: dialled, asks: 1},
		{label: "floor, Open, asking one", workers: direct, asks: 1},
	}, err
}

// startSystems starts all that the filters let pass, in the order of the tables.
func (r *run) startSystems(lan *rig.LAN, withFloor bool) ([]system, error) {
	// The rivals start first, so that their start-up cannot cost a peer its lease.
	rivals, err := r.startRivals(lan)
	if err != nil {
		return nil, err
	}
	var peers, floors []system
	for _, w := range ways() {
		if w.driver == job.Command || !r.wantsWay(w) {
			continue
		}
		s, err := r.startWay(lan, w)
		if err != nil {
			return nil, err
		}
		peers = append(peers, r.withAlgorithms(s)...)
	}
	if withFloor && r.systems.has("floor") {
		floors, err = startFloor(lan)
	}
	return slices.Concat(peers, rivals, floors), err
}
