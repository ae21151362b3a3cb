package rig

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxDelayed bounds the frames in flight. Past it they are dropped, as on a real switch.
const maxDelayed = 1 << 16

// slowSwitch joins tap devices and holds each frame back. It stands in for
// netem, which not every kernel has.
type slowSwitch struct {
	delay   time.Duration
	taps    []unix.PollFd
	queue   []frame
	stopped atomic.Bool
}

type frame struct {
	due  time.Time
	from int
	data []byte
}

// installSlowSwitch replaces each host's card with a tap, whose hardware address ends in its index.
func (l *LAN) installSlowSwitch(delay time.Duration) error {
	s := &slowSwitch{delay: delay}
	for i, host := range l.Hosts {
		if err := host.IP("link delete dev eth0"); err != nil {
			return err
		}
		if err := host.Do(s.addTap); err != nil {
			return fmt.Errorf("making a tap device: %w", err)
		}
		if err := host.IP(fmt.Sprintf("link set dev eth0 address 02:00:00:00:00:%02x up", i)); err != nil {
			return err
		}
		if err := host.SetAddr(host.Addr()); err != nil {
			return err
		}
	}
	l.cleanups = append(l.cleanups, func() error { s.stopped.Store(true); return nil })
	go s.run()
	return nil
}

func (s *slowSwitch) addTap() error {
	request, err := unix.NewIfreq("eth0")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s.taps = append(s.taps, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
}

func (s *slowSwitch) run() {
	// A thread of its own, ahead of the hosts' and with exact timers, keeps the
	// delay steady under load. Without these it is only longer, as the floor shows.
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -20)
	buffer := make([]byte, 2048)
	for !s.stopped.Load() {
		timeout := unix.NsecToTimespec(int64(s.deliver()))
		if _, err := unix.Ppoll(s.taps, &timeout, nil); err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
		for i, tap := range s.taps {
			if tap.Revents&unix.POLLIN == 0 {
				continue
			}
			if n, err := unix.Read(int(tap.Fd), buffer); err == nil && len(s.queue) < maxDelayed {
				s.queue = append(s.queue, frame{time.Now().Add(s.delay), i, bytes.Clone(buffer[:n])})
			}
		}
	}
	for _, tap := range s.taps {
		unix.Close(int(tap.Fd))
	}
}

// deliver passes on the frames that are due, and says how long to sleep.
func (s *slowSwitch) deliver() time.Duration {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		f := s.queue[0]
		if wait := time.Until(f.due); wait > 0 {
			return wait
		}
		multicast, to := f.data[0]&1 != 0, int(f.data[5])
		for i, tap := range s.taps {
			if i != f.from && (multicast || i == to) {
				_, _ = unix.Write(int(tap.Fd), f.data) // a failure is a lost frame
			}
		}
	}
	return 100 * time.Millisecond
}
