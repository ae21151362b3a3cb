package main

import (
	"slices"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
	"github.com/peer/peer/internal/lab"
)

func otherKeys() []string { return []string{"process", "dies", "dies-fast", "killed", "stops", "idle"} }

func measureOther(r *run) error {
	targets := report.NewTargets()
	if r.workloads.has("process") {
		r.check("whole process", r.lans.with(3, 0, func(lan *rig.LAN) error { return r.measureProcess(lan, targets) }))
	}
	r.measureTakeovers(targets)
	if r.workloads.has("idle") {
		r.check("idle", r.measureIdle(targets))
	}
	r.print(targets)
	return nil
}

// wrapper is a command that runs another under a lock.
type wrapper struct {
	label, system string
	args          []string
}

func (r *run) measureProcess(lan *rig.LAN, targets *report.Targets) error {
	ours := wrapper{"`peer lock x true`", "command", []string{"peer", "lock", "x", "--"}}
	etcdctl := wrapper{"`etcdctl lock x true`", "etcd", []string{"etcdctl", "--endpoints", lan.EtcdURL(1), "lock", "x", "--"}}
	flock := wrapper{"`flock x true`", "flock", []string{"flock", lan.Path("flock")}}
	floor := wrapper{"floor: Go starts `true` and waits", "floor", []string{"probe", "run"}}
	wrappers := slices.DeleteFunc([]wrapper{ours, etcdctl, flock, floor}, func(w wrapper) bool {
		return !r.systems.has(w.system) && (w.label != ours.label || !r.systems.has("peer"))
	})
	if r.systems.has("etcd") {
		if _, err := startEtcd(lan); err != nil {
			return err
		}
	}
	s, err := r.startWay(lan, ways()[0])
	if err != nil {
		return err
	}

	times := sheet{}
	for round := range r.rounds {
		for _, w := range inTurn(round, wrappers) {
			r.record(times, w.label, "time", func() (float64, error) {
				if round == 0 && w.label != floor.label {
					// mkdir fails if two hosts are ever inside at once.
					exclusive := slices.Concat(w.args, []string{"sh", "-c", `mkdir "$0" && rmdir "$0"`, lan.Path("inside")})
					if _, err := lan.Run(s.workers, job.Job{Op: job.Exec, Args: exclusive, Clients: 1, Duration: 200 * time.Millisecond}); err != nil {
						return 0, err
					}
				}
				o, err := lan.Run(s.workers[1:2], job.Job{Op: job.Exec, Args: slices.Concat(w.args, []string{"true"}), Clients: 1, Duration: r.duration / 2})
				return o.PerCycle(), err
			})
		}
	}
	table := &report.Table{Caption: "A whole process, from start to exit:", Head: []string{"command", "time"}}
	for _, w := range wrappers {
		table.Add(w.label, times.at(w.label, "time").Spread(report.Seconds))
	}
	r.print(table)
	took := times.at(ours.label, "time")
	targets.AtMost("whole process: peer / etcdctl", took.Over(times.at(etcdctl.label, "time")), 1.0/3, report.Times)
	targets.AtMost("whole process: peer / flock", took.Over(times.at(flock.label, "time")), 4.8, report.Times)
	return nil
}

// startEtcd starts etcd and waits until it takes writes.
func startEtcd(lan *rig.LAN) ([]*lab.Process, error) {
	servers, err := lan.StartEtcd()
	if err != nil {
		return nil, err
	}
	return servers, rig.Await(100*time.Millisecond, func() error {
		put, err := lan.Hosts[1].Start(lab.Command{Args: []string{"etcdctl", "--endpoints", lan.EtcdURL(1), "put", "ready", "yes"}})
		if err == nil {
			_, err = put.Output(rig.Patience)
		}
		return err
	})
}

// settling is how long a new cluster is left before it counts as idle.
const settling = 4 * time.Second

func (r *run) measureIdle(targets *report.Targets) error {
	const memory, packets, cpu = "memory, largest", "packets a second, in all", "share of a core, in all"
	table := &report.Table{Caption: "Three idle members:", Head: []string{"system", memory, packets, cpu}}
	meters := sheet{}
	watch := func(label string, start func(*rig.LAN) ([]*lab.Process, error)) error {
		return r.lans.with(3, 0, func(lan *rig.LAN) error {
			processes, err := start(lan)
			if err != nil {
				return err
			}
			time.Sleep(settling)
			for range r.rounds {
				idle, err := rig.Idle(processes, r.duration)
				if err != nil {
					return err
				}
				meters.add(label, memory, idle.Memory)
				meters.add(label, packets, idle.Packets)
				meters.add(label, cpu, idle.CPU)
			}
			table.Add(label, meters.at(label, memory).Show(report.Megabytes), meters.at(label, packets).Spread(report.Number), meters.at(label, cpu).Spread(report.Percent))
			return nil
		})
	}
	if r.systems.has("peer", "command") {
		err := watch("peer", func(lan *rig.LAN) ([]*lab.Process, error) {
			cluster, err := lan.StartPeers()
			if err != nil {
				return nil, err
			}
			return cluster.Processes, nil
		})
		if err != nil {
			return err
		}
	}
	if r.systems.has("etcd") {
		if err := watch(etcd, startEtcd); err != nil {
			return err
		}
	}
	r.print(table)
	targets.AtMost("idle: "+memory, meters.at("peer", memory), 20e6, report.Megabytes)
	targets.AtMost("idle: "+packets, meters.at("peer", packets), 60, report.Number)
	targets.AtMost("idle: "+cpu, meters.at("peer", cpu), 0.01, report.Percent)
	return nil
}
