package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
)

// feature is a row of the wide table.
type feature struct {
	key, title string
	// op is empty for joining, which is no cycle.
	op   job.Op
	size int
	// clients and fresh are as in a workload.
	clients int
	fresh   bool
	// holds and watchers are kept on another host meanwhile.
	holds, watchers int
	longName        bool
}

func features() []feature {
	return []feature{
		{key: "lock", title: "lock", op: job.Lock, fresh: true},
		{key: "lock", title: "lock, a 230-byte name", op: job.Lock, fresh: true, longName: true},
		{key: "lock", title: "lock, 48 clients on one name", op: job.Lock, clients: 16},
		{key: "shared", title: "shared", op: job.Shared, fresh: true},
		{key: "shared", title: "shared, 47 readers and a writer", op: job.Shared, clients: 16},
		{key: "slots", title: "one of 4 slots", op: job.Slots, size: 4, fresh: true},
		{key: "slots", title: "one of 1,024 slots", op: job.Slots, size: 1024, fresh: true},
		{key: "slots", title: "4 slots, 12 clients", op: job.Slots, size: 4, clients: 4},
		{key: "any", title: "any of 2", op: job.Any, size: 2, fresh: true},
		{key: "any", title: "any of 256", op: job.Any, size: 256, fresh: true},
		{key: "any", title: "any of 4, 12 clients", op: job.Any, size: 4, clients: 4},
		{key: "all", title: "all of 2", op: job.All, size: 2, fresh: true},
		{key: "all", title: "all of 256", op: job.All, size: 256, fresh: true},
		{key: "all", title: "all of 4, 12 clients", op: job.All, size: 4, clients: 4},
		{key: "try", title: "try, free", op: job.Try, fresh: true},
		{key: "try", title: "try, busy", op: job.TryBusy, holds: 1},
		{key: "booking", title: "book and release", op: job.Book, fresh: true},
		{key: "booking", title: "book, 48 clients", op: job.Book, clients: 16, fresh: true},
		{key: "booking", title: "book, 3 hosts on one name", op: job.Book, clients: 1},
		{key: "locks", title: "list 10 holds", op: job.List, size: 10, holds: 10},
		{key: "locks", title: "list 10,000 holds", op: job.List, size: 10_000, holds: 10_000},
		{key: "watch", title: "start a watch, 10 holds", op: job.Watch, holds: 10},
		{key: "watch", title: "start a watch, 10,000 holds", op: job.Watch, holds: 10_000},
		{key: "watch", title: "lock, 1 watcher", op: job.Lock, fresh: true, watchers: 1},
		{key: "watch", title: "lock, 100 watchers", op: job.Lock, fresh: true, watchers: 100},
		{key: "view", title: "change the view and lock", op: job.NewView, fresh: true},
		{key: "view", title: "the same, 10,000 holds", op: job.NewView, fresh: true, holds: 10_000},
		{key: "join", title: "a new peer joins"},
		{key: "join", title: "a new peer joins, 10,000 holds", holds: 10_000},
		// Last, since their marks stay in the roster.
		{key: "once", title: "once", op: job.Once, fresh: true},
		{key: "once", title: "once, 48 clients", op: job.Once, clients: 16, fresh: true},
	}
}

func featureKeys() (keys []string) {
	for _, f := range features() {
		keys = append(keys, f.key)
	}
	return slices.Compact(keys)
}

func measureWide(r *run) error {
	return r.lans.with(3, 0, func(lan *rig.LAN) error {
		table := &report.Table{
			Caption: "Time for one operation, on a fresh name unless several clients share one. With several, it is the time between operations:",
			Head:    []string{"operation"},
		}
		var systems []system
		// keepers hold and watch, for each system, on the third host.
		keepers := map[string]*rig.Worker{}
		for _, w := range ways() {
			if !r.wantsWay(w) {
				continue
			}
			s, err := r.startWay(lan, w)
			if err != nil {
				return err
			}
			dialled, err := lan.StartWorkers(job.Dial, s.cluster.Peers)
			if err != nil {
				return err
			}
			variants := []system{s}
			if len(r.algorithms) > 0 {
				variants = r.withAlgorithms(s)
			}
			for _, s := range variants {
				systems, keepers[s.label], table.Head = append(systems, s), dialled[2], append(table.Head, s.label)
			}
		}

		times := sheet{}
		for index, f := range features() {
			if !r.workloads.has(f.key) || len(systems) == 0 {
				continue
			}
			for round := range r.rounds {
				for _, s := range inTurn(round, systems) {
					if f.op == "" && s.workers[0].Driver == job.Dial {
						continue // a dialled peer joins as the command does
					}
					label := fmt.Sprint("wide ", f.key, index, " ", s.label, " round", round+1)
					r.record(times, f.title, s.label, func() (float64, error) { return r.timeFeature(lan, f, s, keepers[s.label], label) })
				}
			}
			row := []string{f.title}
			for _, s := range systems {
				row = append(row, times.at(f.title, s.label).Show(report.Seconds))
			}
			table.Add(row...)
		}
		r.print(table)
		return nil
	})
}

func (r *run) timeFeature(lan *rig.LAN, f feature, s system, keeper *rig.Worker, label string) (seconds float64, err error) {
	name := r.newName()
	if f.longName {
		name += strings.Repeat("x", 230-len(name))
	}
	workers, j := workload{clients: f.clients, fresh: f.fresh}.plan(s, name, r.duration)
	j.Op, j.Size, j.TimeWaits = f.op, f.size, false
	timed := func() error {
		if f.op == "" {
			took, err := s.cluster.Join()
			seconds = took.Seconds()
			return err
		}
		o, err := lan.Run(workers, j)
		seconds = o.PerCycle()
		return err
	}
	err = s.using(func() error {
		return keeper.During(job.Background{Name: name, Holds: f.holds, Watchers: f.watchers}, func() error {
			return r.profiled(label, s.profilable(), timed)
		})
	})
	return seconds, err
}
