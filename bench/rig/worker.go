package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/rpc"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/witness"
	"github.com/peer/peer/internal/lab"
)

// Worker is a running worker process.
type Worker struct {
	*lab.Process
	Driver job.Driver
	client *rpc.Client
}

// StartWorkers starts a worker on every host, and waits until all have connected.
// peers has one entry for each host, or none.
func (l *LAN) StartWorkers(driver job.Driver, peers []job.Peer) ([]*Worker, error) {
	workers := make([]*Worker, len(l.Hosts))
	var group errgroup.Group
	for i := range workers {
		setup := job.Setup{Driver: driver, Control: l.Path("control"), Board: l.boardPath(), Hosts: l.addresses(), Self: i}
		if peers != nil {
			setup.Peer = peers[i]
		}
		group.Go(func() (err error) {
			workers[i], err = startWorker(l.Hosts[i], setup)
			return err
		})
	}
	err := group.Wait()
	for _, w := range workers {
		if w != nil {
			l.cleanups = append(l.cleanups, w.client.Close)
		}
	}
	return workers, err
}

func startWorker(host *lab.Host, setup job.Setup) (*Worker, error) {
	text, err := json.Marshal(setup)
	if err != nil {
		return nil, err
	}
	w := &Worker{Driver: setup.Driver}
	if w.Process, err = host.Start(lab.Command{Args: []string{"worker", string(text)}}); err != nil {
		return nil, err
	}
	err = Await(5*time.Millisecond, func() (err error) {
		if w.Running() {
			w.client, err = rpc.Dial("unix", setup.Control)
		}
		return err
	})
	if w.client == nil {
		return nil, w.explain(errors.Join(errors.New("it did not start"), err))
	}
	return w, nil
}

// Call calls a method of the worker. An overlap that it saw matches witness.ErrViolated.
func (w *Worker) Call(method string, args, reply any) error {
	return w.callBy(time.Now(), method, args, reply)
}

func (w *Worker) callBy(due time.Time, method string, args, reply any) error {
	select {
	case call := <-w.client.Go("Worker."+method, args, reply, nil).Done:
		if call.Error == nil {
			return nil
		}
		if _, detail, violated := strings.Cut(call.Error.Error(), witness.ErrViolated.Error()); violated {
			return w.explain(fmt.Errorf("%w%s", witness.ErrViolated, detail))
		}
		return w.explain(call.Error)
	case <-time.After(time.Until(due) + Patience + 5*time.Second):
		return w.explain(fmt.Errorf("no answer to %s", method))
	}
}

func (w *Worker) explain(err error) error {
	return fmt.Errorf("%s worker on %s: %w%s", w.Driver, w.Host.Name, err, LastWords(w.Process))
}

// LastWords is the end of what a process wrote to stderr, indented on lines of its own.
func LastWords(p *lab.Process) string {
	text := p.Stderr()
	if at := strings.Index(text, "panic: "); at >= 0 {
		text = text[at:min(len(text), at+2000)]
	} else {
		text = text[max(0, len(text)-600):]
	}
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return strings.ReplaceAll("\n"+text, "\n", "\n    ")
}

// Outcome is all hosts' results of a job.
type Outcome struct {
	Hosts []job.Result
	// Result has their sums, and the latest finish.
	job.Result
	Started time.Time
}

// PerCycle is the seconds that the job took for each cycle, in all.
func (o Outcome) PerCycle() float64 { return o.Finished.Sub(o.Started).Seconds() / float64(o.Total) }

// Run gives a job to the workers, which start it together.
func (l *LAN) Run(workers []*Worker, j job.Job) (Outcome, error) {
	l.board.Reset()
	j.Start = time.Now().Add(time.Duration(2+len(workers)) * time.Millisecond)
	o := Outcome{Hosts: make([]job.Result, len(workers)), Started: j.Start}
	failures := make([]error, len(workers))
	var group errgroup.Group
	for i, w := range workers {
		part := j
		part.First = i * j.Clients
		group.Go(func() error {
			failures[i] = w.callBy(j.End(), "Run", part, &o.Hosts[i])
			return failures[i]
		})
	}
	if err := group.Wait(); err != nil {
		if all := errors.Join(failures...); errors.Is(all, witness.ErrViolated) {
			return Outcome{}, all
		}
		return Outcome{}, err
	}
	for _, r := range o.Hosts {
		o.Rate, o.Handovers, o.Total = o.Rate+r.Rate, o.Handovers+r.Handovers, o.Total+r.Total
		o.Waits = append(o.Waits, r.Waits...)
		if r.Finished.After(o.Finished) {
			o.Finished = r.Finished
		}
	}
	return o, nil
}

// During keeps a background going on the worker while f runs.
func (w *Worker) During(b job.Background, f func() error) error {
	err := w.Call("StartBackground", b, nil)
	if err == nil {
		err = f()
	}
	return errors.Join(err, w.Call("StopBackground", job.None{}, nil))
}
