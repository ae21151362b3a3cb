package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
)

func scaleKeys() []string { return []string{"peers", "holds", "waiters"} }

// growth is the tables of clusters of several sizes.
type growth struct {
	*run
	idle, locks report.Table
	targets     *report.Targets
	// smallestTraffic is the idle packets a second for each peer beyond the first, at the first size measured.
	smallestTraffic float64
	smallest        int
}

func measureScale(r *run) error {
	g := growth{run: r, targets: report.NewTargets()}
	g.idle = report.Table{
		Caption: "Peers started together, each with `--expect` set to their number, and then left idle:",
		Head:    []string{"peers", "all ready after", "packets a second, in all", "for each peer beyond the first", "memory, largest", "share of a core, in all"},
	}
	if r.founders > 0 {
		g.idle.Caption = "Peers started together, of which " + strconv.Itoa(r.founders) + " found the cluster (`--founders`), and then left idle:"
	}
	g.locks = report.Table{
		Caption: "Time and packets for one lock, through Dial:",
		Head:    []string{"peers", "algorithm", "one client, fresh names", "packets", "every host, one name", "packets"},
	}
	for _, size := range []int{3, 10, 30, 100} {
		if r.workloads.has("peers") && r.peers.has(strconv.Itoa(size)) {
			r.check(strconv.Itoa(size)+" peers", r.lans.with(size, 0, g.measure))
		}
	}
	r.print(&g.idle, &g.locks)
	r.measureCrowds(g.targets)
	r.print(g.targets)
	return nil
}

func (g *growth) measure(lan *rig.LAN) error {
	size := len(lan.Hosts)
	peers := strconv.Itoa(size)
	lan.Founders = g.founders
	cluster, err := lan.StartPeers()
	ready := report.Sample{math.NaN()}
	if err == nil {
		ready[0] = cluster.ReadyAfter.Seconds()
	}
	if size == 100 {
		g.targets.AtMost("100 peers are ready after", ready, 10, report.Seconds)
	}
	if err != nil {
		g.idle.Add(peers, ready.Show(report.Seconds))
		return err
	}
	fmt.Fprintf(os.Stderr, "%d peers are ready after %s.\n", size, ready.Show(report.Seconds))
	// Each peer is not idle until it has dialled the others, which it does at one a second.
	time.Sleep(settling + time.Duration(size)*time.Second)
	idle, err := rig.Idle(cluster.Processes, 5*g.duration)
	if err != nil {
		return err
	}
	traffic := idle.Packets / float64(size-1) // a lone peer has nobody to talk to
	g.idle.Add(peers, ready.Show(report.Seconds), report.Number(idle.Packets), report.Number(traffic),
		report.Megabytes(idle.Memory), report.Percent(idle.CPU))
	if g.smallest == 0 {
		g.smallest, g.smallestTraffic = size, traffic
	}
	if size == 100 && g.smallest < size {
		g.targets.AtMost("idle packets for each peer beyond the first: 100 peers / "+strconv.Itoa(g.smallest), report.Sample{traffic / g.smallestTraffic}, 1, report.Times)
	}

	workers, err := lan.StartWorkers(job.Dial, cluster.Peers)
	if err != nil {
		return err
	}
	systems := g.withAlgorithms(system{label: peers + " peers", workers: workers, cluster: cluster})
	loads := workloads()[1:3]
	times, packets := sheet{}, sheet{}
	for round := range g.rounds {
		for _, s := range inTurn(round, systems) {
			g.check(s.label, s.using(func() error {
				for _, w := range loads {
					g.record(times, s.label, w.key, func() (float64, error) {
						seconds, sent, err := g.cost(lan, s, w, idle.Packets)
						if err == nil {
							packets.add(s.label, w.key, sent)
						}
						return seconds, err
					})
				}
				return nil
			}))
		}
	}
	for _, s := range systems {
		row := []string{peers, s.algorithm.String()}
		for _, w := range loads {
			row = append(row, times.at(s.label, w.key).Show(report.Seconds), packets.at(s.label, w.key).Show(report.Number))
		}
		g.locks.Add(row...)
	}
	return nil
}

// cost is the seconds and the packets of one cycle, less the packets of idling.
func (g *growth) cost(lan *rig.LAN, s system, w workload, idlePackets float64) (seconds, packets float64, err error) {
	workers, j := w.plan(s, g.newName(), g.duration)
	before, err := rig.Read(s.cluster.Processes)
	if err != nil {
		return 0, 0, err
	}
	o, err := lan.Run(workers, j)
	if err != nil {
		return 0, 0, err
	}
	after, err := rig.Read(s.cluster.Processes)
	packets = after.Packets - before.Packets - idlePackets*after.At.Sub(before.At).Seconds()
	return o.PerCycle(), max(0, packets) / float64(o.Total), err
}
