// Package rig starts peers, rivals and workers on the hosts of a lab, and reads their meters.
package rig

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/peer/peer/bench/witness"
	"github.com/peer/peer/internal/lab"
)

// Patience bounds a wait for what should take a moment.
const Patience = 60 * time.Second

// LAN is a lab and its hosts. Everything on it ends with Close, or with this process.
type LAN struct {
	*lab.Lab
	Hosts []*lab.Host
	// Founders is how many hosts found a cluster, which the rest only join. Zero is all.
	Founders int

	board    *witness.Board
	paths    atomic.Int64
	cleanups []func() error
}

// NewLAN makes hosts whose frames each take delay to reach another.
func NewLAN(hosts int, delay time.Duration) (_ *LAN, err error) {
	l := &LAN{}
	if l.Lab, err = lab.New(lab.Config{}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if l.board, err = witness.Open(l.boardPath()); err != nil {
		return nil, err
	}
	l.cleanups = append(l.cleanups, l.board.Close)
	for i := range hosts {
		host, err := l.AddHost("host" + strconv.Itoa(i+1))
		if err != nil {
			return nil, err
		}
		l.Hosts = append(l.Hosts, host)
	}
	if delay > 0 {
		return l, l.installSlowSwitch(delay)
	}
	return l, nil
}

// Close ends all processes and removes their files.
func (l *LAN) Close() {
	for _, cleanup := range l.cleanups {
		_ = cleanup() // the other end may be dead already
	}
	l.Lab.Close()
}

// Path returns a new file name that all hosts can use.
func (l *LAN) Path(kind string) string {
	return filepath.Join(l.Dir, fmt.Sprint(kind, l.paths.Add(1)))
}

func (l *LAN) boardPath() string { return filepath.Join(l.Dir, "board") }

func (l *LAN) addresses() (all []netip.Addr) {
	for _, host := range l.Hosts {
		all = append(all, host.Addr())
	}
	return all
}

// Await calls f, with pauses, until it succeeds or Patience runs out.
func Await(pause time.Duration, f func() error) error {
	for deadline := time.Now().Add(Patience); ; time.Sleep(pause) {
		if err := f(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
