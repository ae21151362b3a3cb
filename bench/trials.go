package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/rig"
	"github.com/peer/peer/bench/witness"
	"github.com/peer/peer/internal/lab"
)

// ending gets rid of a process, and says when.
type ending func(*lab.Process) (time.Time, error)

// unplug is death as the other hosts see it. The process runs on, so two leaders would show.
func unplug(p *lab.Process) (time.Time, error) {
	err := p.Host.Unplug()
	return time.Now(), err
}

func terminate(p *lab.Process) (time.Time, error) { return time.Now(), p.Signal(syscall.SIGTERM) }

func kill(p *lab.Process) (time.Time, error) { return time.Now(), p.Signal(syscall.SIGKILL) }

// killGroup also kills the command that a process runs.
func killGroup(p *lab.Process) (time.Time, error) {
	return time.Now(), syscall.Kill(-p.PID(), syscall.SIGKILL)
}

// pause lets others queue up, and then picks a random moment in a period of renewals or adverts.
func pause(period time.Duration) { time.Sleep(200*time.Millisecond + rand.N(period)) }

func keepalivedTrial(advert time.Duration, end ending) func(*rig.LAN) (time.Duration, error) {
	return func(lan *rig.LAN) (time.Duration, error) {
		routers, err := lan.StartKeepalived(advert)
		if err != nil {
			return 0, err
		}
		if _, err := lan.AwaitMaster(0); err != nil {
			return 0, fmt.Errorf("no master: %w%s", err, rig.LastWords(routers[0]))
		}
		pause(advert)
		ended, err := end(routers[0])
		if err != nil {
			return 0, err
		}
		replaced, err := lan.AwaitMaster(1)
		return replaced.Sub(ended), err
	}
}

// succession starts a probe under a first holder and then under a second, ends
// the first, and times the start of the second's probe.
func succession(lan *rig.LAN, period time.Duration, end ending, start func(second bool, probe ...string) (*lab.Process, error)) (time.Duration, error) {
	log := lan.Path("probes")
	first, err := start(false, "probe", "hold", log, "first")
	if err != nil {
		return 0, err
	}
	if _, err := awaitProbe(log, "first"); err != nil {
		return 0, fmt.Errorf("%w%s", err, rig.LastWords(first))
	}
	second, err := start(true, "probe", "hold", log, "second")
	if err != nil {
		return 0, err
	}
	pause(period)
	ended, err := end(first)
	if err != nil {
		return 0, err
	}
	replaced, err := awaitProbe(log, "second")
	if err == nil && replaced.Before(ended) {
		err = errors.New("the first lost its hold before anything was done to it")
	}
	if err != nil {
		return 0, fmt.Errorf("%w%s%s", err, rig.LastWords(first), rig.LastWords(second))
	}
	return replaced.Sub(ended), nil
}

// awaitProbe returns when the named probe started, by its own clock reading.
func awaitProbe(log, name string) (time.Time, error) {
	var nanoseconds int64
	var alone bool
	err := rig.Await(20*time.Millisecond, func() error {
		text, _ := os.ReadFile(log) // missing until a probe starts
		_, line, _ := strings.Cut(string(text), name)
		if _, err := fmt.Sscanln(line, &nanoseconds, &alone); err != nil {
			return fmt.Errorf("the %s command never started", name)
		}
		return nil
	})
	if err == nil && !alone {
		err = fmt.Errorf("%w: the %s command started while another ran", witness.ErrViolated, name)
	}
	return time.Unix(0, nanoseconds), err
}

// electTrial ends an elected leader that is, or is not, on the machine that renews leases.
func electTrial(onRosterLeader bool, end ending, flags ...string) func(*rig.LAN) (time.Duration, error) {
	return func(lan *rig.LAN) (time.Duration, error) {
		cluster, err := lan.StartPeers(flags...)
		if err != nil {
			return 0, err
		}
		var status peer.Status
		if err := rig.WithPatience(func(ctx context.Context) (err error) {
			status, err = cluster.Clients[0].Status(ctx)
			return err
		}); err != nil {
			return 0, err
		}
		renewer := slices.IndexFunc(lan.Hosts, func(h *lab.Host) bool { return h.Name == status.RosterLeader })
		if renewer < 0 {
			return 0, fmt.Errorf("the roster's leader is %q, which is no host", status.RosterLeader)
		}
		leader, successor := (renewer+1)%3, (renewer+2)%3
		if onRosterLeader {
			leader = renewer
		}
		return succession(lan, status.Lease.Duration()/2, end, func(second bool, probe ...string) (*lab.Process, error) {
			host, rank := leader, "2"
			if second {
				host, rank = successor, "1"
			}
			return cluster.Start(host, append([]string{"elect", "x", "--rank", rank, "--"}, probe...)...)
		})
	}
}

// holderHost keeps the first and second holder apart, and off the first host.
func holderHost(second bool) int {
	if second {
		return 2
	}
	return 1
}

func killPeerLock(lan *rig.LAN) (time.Duration, error) {
	cluster, err := lan.StartPeers()
	if err != nil {
		return 0, err
	}
	return succession(lan, 300*time.Millisecond, kill, func(second bool, probe ...string) (*lab.Process, error) {
		return cluster.Start(holderHost(second), append([]string{"lock", "x", "--"}, probe...)...)
	})
}

// killEtcdctl uses the shortest ttl that etcd grants by default.
func killEtcdctl(lan *rig.LAN) (time.Duration, error) {
	if _, err := startEtcd(lan); err != nil {
		return 0, err
	}
	return succession(lan, time.Second, killGroup, func(second bool, probe ...string) (*lab.Process, error) {
		host := holderHost(second)
		return lan.Hosts[host].Start(lab.Command{Args: append([]string{"etcdctl", "--endpoints", lan.EtcdURL(host), "lock", "--ttl", "2", "x", "--"}, probe...)})
	})
}

func killDialled(lan *rig.LAN) (time.Duration, error) {
	cluster, err := lan.StartPeers()
	if err != nil {
		return 0, err
	}
	workers, err := lan.StartWorkers(job.Dial, cluster.Peers)
	if err != nil {
		return 0, err
	}
	first, second, hold := workers[holderHost(false)], workers[holderHost(true)], job.Background{Name: "x", Holds: 1}
	if err := first.Call("StartBackground", hold, nil); err != nil {
		return 0, err
	}
	granted := make(chan error, 1)
	go func() { granted <- second.Call("StartBackground", hold, nil) }()
	pause(100 * time.Millisecond)
	if len(granted) > 0 {
		if err := <-granted; err != nil {
			return 0, err
		}
		return 0, fmt.Errorf("%w: two hosts hold x", witness.ErrViolated)
	}
	killed, err := kill(first.Process)
	if err == nil {
		err = <-granted
	}
	return time.Since(killed), err
}
