package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/report"
	"github.com/peer/peer/bench/rig"
	"github.com/peer/peer/bench/witness"
)

// run is one section being measured.
type run struct {
	options
	lans        *openLANs
	text, chart string
	failures    int
	violated    bool
	names       int
}

func newRun(o options, s section, lans *openLANs) *run {
	o.rounds, o.duration = cmp.Or(o.rounds, s.rounds), cmp.Or(o.duration, s.duration)
	return &run{options: o, lans: lans}
}

func (r *run) print(tables ...fmt.Stringer) {
	for _, table := range tables {
		r.text += table.String()
		fmt.Print(table)
	}
}

// check reports a failure. The run goes on, so that one broken thing spares the other figures.
func (r *run) check(what string, err error) (ok bool) {
	if err != nil {
		r.lans.blockIfAbandoned()
		r.failures++
		r.violated = r.violated || errors.Is(err, witness.ErrViolated)
		fmt.Fprintf(os.Stderr, "bench: %s: %v\n", what, err)
	}
	return err == nil
}

// newName returns a lock name that has not been used.
func (r *run) newName() string {
	r.names++
	return "n" + strconv.Itoa(r.names)
}

// sheet is samples by row and column.
type sheet map[[2]string]report.Sample

func (s sheet) at(row, column string) report.Sample { return s[[2]string{row, column}] }

func (s sheet) add(row, column string, x float64) {
	s[[2]string{row, column}] = append(s.at(row, column), x)
}

// record adds one round's figure to a cell. A cell that has failed is not tried again.
func (r *run) record(s sheet, row, column string, measure func() (float64, error)) {
	if s.at(row, column).Failed() {
		return
	}
	x, err := measure()
	if !r.check(row+", "+column, err) {
		x = math.NaN()
	}
	s.add(row, column, x)
}

// inTurn is the order of a round. Every other one runs backwards, so that drift favours nobody.
func inTurn[T any](round int, all []T) []T {
	if all = slices.Clone(all); round%2 == 1 {
		slices.Reverse(all)
	}
	return all
}

// profiled profiles workers while f runs, if that was asked for.
func (r *run) profiled(label string, workers []*rig.Worker, f func() error) (err error) {
	if r.profile == "" {
		return f()
	}
	for _, w := range workers {
		role := "client"
		if w.Driver == job.Open {
			role = "peer"
		}
		file := fmt.Sprintf("%s-%s-%s.prof", strings.ToLower(strings.ReplaceAll(label, " ", "-")), w.Host.Name, role)
		if err := w.Call("StartProfile", filepath.Join(r.profile, file), nil); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, w.Call("StopProfile", job.None{}, nil)) }()
	}
	return f()
}

// openLANs lets an interrupt end whatever is running.
type openLANs struct {
	mu   sync.Mutex
	open []*rig.LAN
}

// with calls f with a new LAN, and closes it.
func (o *openLANs) with(hosts int, delay time.Duration, f func(*rig.LAN) error) error {
	o.mu.Lock()
	lan, err := rig.NewLAN(hosts, delay)
	if err == nil {
		o.open = append(o.open, lan)
	}
	o.mu.Unlock()
	if err != nil {
		return err
	}
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.open = o.open[:len(o.open)-1]
		lan.Close()
	}()
	return f(lan)
}

// abandon kills all hosts, and keeps the lock so that the run stops where it is.
func (o *openLANs) abandon() {
	o.mu.Lock()
	for _, lan := range o.open {
		lan.Lab.Close()
	}
}

func (o *openLANs) blockIfAbandoned() {
	o.mu.Lock()
	defer o.mu.Unlock()
}
