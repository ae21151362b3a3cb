package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
)

// contendedWork is how long a contended lock is kept.
const contendedWork = time.Microsecond

// workload is a column of the main table.
type workload struct {
	key, title string
	// clients is how many each host has. Zero is one in all, away from the server or coordinator.
	clients int
	fresh   bool
}

func workloads() []workload {
	return []workload{
		{"same", "one client, same name", 0, false},
		{"fresh", "one client, fresh names", 0, true},
		{"contended", "three hosts, one name", 1, false},
		{"many", "48 clients, fresh names", 16, true},
	}
}

func workloadKeys() (keys []string) {
	for _, w := range workloads() {
		keys = append(keys, w.key)
	}
	return keys
}

func (w workload) contended() bool { return w.clients > 0 && !w.fresh }

// plan says who does what. A floor that has nothing to add gets no workers.
func (w workload) plan(s system, name string, duration time.Duration) ([]*rig.Worker, job.Job) {
	workers, j := s.workers, job.Job{Op: job.Lock, Name: name, Fresh: w.fresh, Clients: max(1, w.clients), Duration: duration}
	if w.clients == 0 {
		workers = workers[1:2]
	}
	if w.contended() {
		j.Work, j.TimeWaits = contendedWork, true
	}
	switch {
	case s.asks == 0:
	case w.fresh:
		j.Clients, j.Floor = 1, job.Floor{Asks: s.asks, Batch: j.Clients}
	case s.asks == 1, !w.contended() && workers[0].Driver == job.FloorOpen:
		workers = nil
	default:
		j.Floor.Pass = w.contended()
	}
	return workers, j
}

// link is a condition of the network.
type link struct {
	key, title  string
	delay       time.Duration
	lossPercent int
}

// The columns of a sheet that describe contention.
const (
	turnsColumn   = "turns a second"
	shareColumn   = "least share of a host"
	p99Column     = "p99 wait"
	longestColumn = "longest wait"
)

// throughput is the main table on one kind of link.
type throughput struct {
	*run
	link      link
	lan       *rig.LAN
	workloads []workload
	systems   []system
	sheet     sheet
}

func (r *run) measureThroughput(l link) (*throughput, error) {
	t := &throughput{run: r, link: l, sheet: sheet{}}
	t.workloads = slices.DeleteFunc(workloads(), func(w workload) bool { return !r.workloads.has(w.key) })
	if len(t.workloads) == 0 {
		return t, nil
	}
	return t, r.lans.with(3, l.delay, func(lan *rig.LAN) (err error) {
		t.lan = lan
		// The floor does not retransmit, so it has no figure under loss.
		if t.systems, err = r.startSystems(lan, l.lossPercent == 0); err != nil {
			return err
		}
		for round := range r.rounds {
			for _, w := range t.workloads {
				for _, s := range inTurn(round, t.systems) {
					t.measure(round, w, s)
				}
			}
		}
		return nil
	})
}

func (t *throughput) measure(round int, w workload, s system) {
	workers, j := w.plan(s, t.newName(), t.duration)
	if workers == nil {
		return
	}
	// Under loss, a stall that began in a warm-up could fill the whole measurement.
	if t.link.lossPercent == 0 {
		j.WarmUp = min(t.duration/6, time.Second)
	}
	t.record(t.sheet, s.label, w.title, func() (float64, error) {
		var o rig.Outcome
		err := s.using(func() error {
			label := fmt.Sprint(t.link.key, " ", w.key, " ", s.label, " round", round+1)
			err := t.profiled(label, s.profilable(), func() (err error) {
				o, err = t.runOnLink(workers, j)
				return err
			})
			if err == nil && round == 0 && !w.contended() && s.asks == 0 {
				err = t.challenge(s, j)
			}
			return err
		})
		if err != nil || !w.contended() {
			return o.Rate, err
		}
		t.noteContention(s, o)
		return o.Handovers, nil
	})
}

// runOnLink loses frames only until the job's end, so that its stragglers finish soon.
func (t *throughput) runOnLink(workers []*rig.Worker, j job.Job) (rig.Outcome, error) {
	if t.link.lossPercent == 0 {
		return t.lan.Run(workers, j)
	}
	if err := t.lan.SetLoss(t.link.lossPercent); err != nil {
		return rig.Outcome{}, err
	}
	mended := make(chan error, 1)
	time.AfterFunc(j.Duration+10*time.Millisecond, func() { mended <- t.lan.SetLoss(0) })
	o, err := t.lan.Run(workers, j)
	return o, errors.Join(err, <-mended)
}

// challenge makes all hosts fight for a name that a job has just used. Nobody
// else wanted its names, so the job itself could not show that they exclude.
func (t *throughput) challenge(s system, j job.Job) error {
	if j.Fresh {
		j.Name += "/0/0"
	}
	_, err := t.lan.Run(s.workers, job.Job{Op: job.Lock, Name: j.Name, Clients: 1, Work: 200 * time.Microsecond, Duration: 20 * time.Millisecond})
	return err
}

func (t *throughput) noteContention(s system, o rig.Outcome) {
	least := o.Rate
	for _, host := range o.Hosts {
		least = min(least, host.Rate)
	}
	t.sheet.add(s.label, turnsColumn, o.Rate)
	t.sheet.add(s.label, shareColumn, least/max(o.Rate, 1))
	if len(o.Waits) > 0 {
		t.sheet.add(s.label, p99Column, report.Percentile(o.Waits, 99)/1e9)
		t.sheet.add(s.label, longestColumn, report.Percentile(o.Waits, 100)/1e9)
	}
}

func measureMain(r *run) error {
	t, err := r.measureThroughput(link{key: "main"})
	if err != nil {
		return err
	}
	r.print(t.rates("Lock-and-release cycles a second; for three hosts on one name, handovers:"),
		t.ratios("The same, as a multiple of Redis in the same round:"), t.contention(), t.targets())
	r.chart = t.draw()
	return nil
}

func measureLinks(r *run) error {
	for _, l := range []link{
		{key: "delay", title: "0.5 ms of delay each way", delay: 500 * time.Microsecond},
		{key: "loss1", title: "1% of frames lost", lossPercent: 1},
		{key: "loss10", title: "10% of frames lost", lossPercent: 10},
	} {
		if !r.links.has(l.key) {
			continue
		}
		if t, err := r.measureThroughput(l); r.check(l.title, err) {
			r.print(t.rates("Cycles or handovers a second, with "+l.title+":"), t.ratios("As a multiple of Redis, with "+l.title+":"))
		}
	}
	return nil
}
