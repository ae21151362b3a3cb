package main

import (
	"slices"
	"time"

	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
)

// trial ends a leader or a holder, on a LAN of its own, and times its successor.
type trial struct {
	label, system string
	run           func(*rig.LAN) (time.Duration, error)
}

// takeover is a way to lose a leader or a holder.
type takeover struct {
	key, title string
	rival      trial
	ours       []trial
	// The target is a share of the rival's time, or else a limit.
	share float64
	limit time.Duration
}

func takeovers() []takeover {
	const fast = "--lease=100ms"
	return []takeover{{
		key: "dies", title: "leader's machine dies, defaults", share: 0.5,
		rival: trial{"keepalived", "keepalived", keepalivedTrial(time.Second, unplug)},
		ours: []trial{
			{"`peer elect`", "command", electTrial(false, unplug)},
			{"`peer elect`, on the roster's leader", "command", electTrial(true, unplug)},
		},
	}, {
		key: "dies-fast", title: "the same, `--lease 100ms`", share: 1,
		rival: trial{"keepalived, 50 ms adverts", "keepalived", keepalivedTrial(50*time.Millisecond, unplug)},
		ours: []trial{
			{"`peer elect`", "command", electTrial(false, unplug, fast)},
			{"`peer elect`, on the roster's leader", "command", electTrial(true, unplug, fast)},
		},
	}, {
		key: "killed", title: "holder's process is killed", limit: 10 * time.Millisecond,
		rival: trial{"`etcdctl lock --ttl 2`", "etcd", killEtcdctl},
		ours:  []trial{{"`peer lock`", "command", killPeerLock}, {"Dial", "dial", killDialled}},
	}, {
		key: "stops", title: "leader stops on purpose", limit: 10 * time.Millisecond,
		rival: trial{"keepalived", "keepalived", keepalivedTrial(time.Second, terminate)},
		ours:  []trial{{"`peer elect`", "command", electTrial(false, terminate)}},
	}}
}

func (r *run) measureTakeovers(targets *report.Targets) {
	table := &report.Table{Caption: "Until the next leader or holder runs:", Head: []string{"event", "system", "time"}}
	times := sheet{}
	for _, t := range takeovers() {
		if !r.workloads.has(t.key) {
			continue
		}
		trials := slices.DeleteFunc(slices.Clone(t.ours), func(ours trial) bool { return !r.systems.has("peer", ours.system) })
		if r.systems.has(t.rival.system) {
			trials = append(trials, t.rival)
		}
		for round := range r.rounds {
			for _, each := range inTurn(round, trials) {
				r.record(times, t.title, each.label, func() (float64, error) {
					var took time.Duration
					err := r.lans.with(3, 0, func(lan *rig.LAN) (err error) {
						took, err = each.run(lan)
						return err
					})
					return took.Seconds(), err
				})
			}
		}
		for _, each := range trials {
			table.Add(t.title, each.label, times.at(t.title, each.label).Spread(report.Seconds))
		}
		for _, ours := range t.ours {
			what, took := t.title+": "+ours.label, times.at(t.title, ours.label)
			if t.limit > 0 {
				targets.AtMost(what, took, t.limit.Seconds(), report.Seconds)
			} else {
				targets.AtMost(what+" / "+t.rival.system, took.Over(times.at(t.title, t.rival.label)), t.share, report.Times)
			}
		}
	}
	r.print(table)
}
