package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
)

const (
	manyHolds   = 100_000
	manyWaiters = 10_000
)

// measureCrowds measures many holds and many waiters, once for each algorithm, on three new peers.
func (r *run) measureCrowds(targets *report.Targets) {
	holds := &report.Table{
		Caption: "One host holds 100,000 names, through Dial, and the view changes:",
		Head:    []string{"algorithm", "to take them", "packets", "memory, largest peer", "view change to next grant", "leases lost"},
	}
	waiters := &report.Table{
		Caption: "10,000 clients on two hosts wait for one name, through Dial:",
		Head:    []string{"algorithm", "to queue", "memory, largest peer", "to serve all", "packets"},
	}
	for _, a := range algorithms() {
		crowd := func(key string, table *report.Table, measure func(*rig.LAN, system) ([]string, error)) {
			if !r.workloads.has(key) || !r.algorithms.has(a.String(), "default") {
				return
			}
			err := r.lans.with(3, 0, func(lan *rig.LAN) error {
				s, err := r.startWay(lan, way{"Dial", job.Dial})
				if s.algorithm = a; err != nil || !r.algorithms.has(a.String()) && !s.isDefault() {
					return err
				}
				return s.using(func() error {
					row, err := measure(lan, s)
					if err == nil {
						table.Add(append([]string{a.String()}, row...)...)
					}
					return err
				})
			})
			if !r.check(key+", "+a.String(), err) {
				table.Add(a.String(), "failed")
			}
		}
		crowd("holds", holds, func(_ *rig.LAN, s system) ([]string, error) { return holdMany(s, targets) })
		crowd("waiters", waiters, queueMany)
	}
	r.print(holds, waiters)
}

func holdMany(s system, targets *report.Targets) (row []string, err error) {
	before, err := rig.Read(s.cluster.Processes)
	if err != nil {
		return nil, err
	}
	err = s.workers[1].During(job.Background{Name: "held", Holds: manyHolds}, func() error {
		held, err := rig.Read(s.cluster.Processes)
		if err != nil {
			return err
		}
		return rig.WithPatience(func(ctx context.Context) error {
			took, lost, err := changeView(ctx, s.cluster)
			if err != nil {
				return err
			}
			row = []string{report.Seconds(held.At.Sub(before.At).Seconds()), report.Number(held.Packets - before.Packets),
				report.Megabytes(held.Memory), report.Seconds(took.Seconds()), report.Number(float64(lost))}
			targets.AtMost("leases lost in a view change with 100,000 holds, "+s.algorithm.String(), report.Sample{float64(lost)}, 0, report.Number)
			return nil
		})
	})
	return row, err
}

// changeView times a new view up to its first grant, and counts the peers that lose their lease over it.
func changeView(ctx context.Context, cluster *rig.Cluster) (took time.Duration, lost int, err error) {
	// A hold on the bare lease ends as soon as its peer's lease is in doubt.
	var canaries []*peer.Hold
	for i, client := range cluster.Clients {
		canary, err := client.Lock(ctx, fmt.Sprint("canary", i))
		if err != nil {
			return 0, 0, err
		}
		canaries = append(canaries, canary)
	}
	began := time.Now()
	if err := errors.Join(cluster.Clients[0].SetPolicy(ctx, "idle/*", peer.Central), cluster.Sync(ctx)); err != nil {
		return 0, 0, err
	}
	took = time.Since(began)
	time.Sleep(peer.DefaultLease)
	for _, canary := range canaries {
		if canary.Release() != nil {
			lost++
		}
	}
	return took, lost, nil
}

func queueMany(lan *rig.LAN, s system) ([]string, error) {
	const name = "wanted"
	var served rig.Outcome
	done := make(chan error, 1)
	var queued rig.Reading
	err := s.workers[0].During(job.Background{Name: name, Holds: 1}, func() error {
		go func() {
			var err error
			served, err = lan.Run(s.workers[1:], job.Job{Op: job.Lock, Name: name, Clients: manyWaiters / 2})
			done <- err
		}()
		err := rig.WithPatience(func(ctx context.Context) error {
			return rig.Await(20*time.Millisecond, func() error {
				listing, err := s.cluster.Clients[0].Locks(ctx, name)
				if err == nil && (len(listing.Locks) != 1 || len(listing.Locks[0].Waiters) != manyWaiters) {
					err = errors.New("not all waiters are listed")
				}
				return err
			})
		})
		if err == nil {
			queued, err = rig.Read(s.cluster.Processes)
		}
		return err
	})
	if err := errors.Join(err, <-done); err != nil {
		return nil, err
	}
	after, err := rig.Read(s.cluster.Processes)
	return []string{report.Seconds(queued.At.Sub(served.Started).Seconds()), report.Megabytes(queued.Memory),
		report.Seconds(served.Finished.Sub(queued.At).Seconds()), report.Number(after.Packets - queued.Packets)}, err
}
