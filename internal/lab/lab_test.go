package lab_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/internal/lab/labtest"
)

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func addHost(t *testing.T, l *lab.Lab, name string) *lab.Host {
	t.Helper()
	h, err := l.AddHost(name)
	must(t, err)
	return h
}

func shell(t *testing.T, h *lab.Host, script string) *lab.Process {
	t.Helper()
	p, err := h.Start(lab.Command{Args: []string{"sh", "-c", script}})
	must(t, err)
	return p
}

const probes = 100

// arrivals counts how many probes reach to, by unicast or else through group.
func arrivals(t *testing.T, from, to *lab.Host, group string) (count int) {
	t.Helper()
	var in, out *net.UDPConn
	target := to.Addr()
	must(t, to.Do(func() (err error) {
		if group == "" {
			in, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(target, 0)))
			return err
		}
		target = netip.MustParseAddr(group)
		card, err := net.InterfaceByName("eth0")
		if err == nil {
			in, err = net.ListenMulticastUDP("udp4", card, &net.UDPAddr{IP: target.AsSlice()})
		}
		return err
	}))
	defer in.Close()
	must(t, from.Do(func() (err error) {
		out, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(from.Addr(), 0)))
		return err
	}))
	defer out.Close()
	for range probes {
		// A send may fail when the cable is out, which counts as a loss.
		_, _ = out.WriteToUDPAddrPort([]byte{1}, netip.AddrPortFrom(target, in.LocalAddr().(*net.UDPAddr).AddrPort().Port()))
	}
	for ; count < probes; count++ {
		must(t, in.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
		if _, err := in.Read(make([]byte, 1)); err != nil {
			break
		}
	}
	return count
}

func TestFaults(t *testing.T) {
	l := labtest.New(t, lab.Config{})
	a, b, c := addHost(t, l, "a"), addHost(t, l, "b"), addHost(t, l, "c")
	const group = "239.1.2.3"
	open := func(from, to *lab.Host, group string) {
		t.Helper()
		eventually(t, from.Name+" reaches "+to.Name, func() bool { return arrivals(t, from, to, group) == probes })
	}
	shut := func(from, to *lab.Host, group string) {
		t.Helper()
		if n := arrivals(t, from, to, group); n != 0 {
			t.Fatalf("%d probes got from %s to %s", n, from.Name, to.Name)
		}
	}
	open(a, b, "")
	open(a, b, group)

	must(t, l.CutOneWay(a, b))
	shut(a, b, "")
	open(b, a, group)
	must(t, l.Partition([]*lab.Host{a}, []*lab.Host{b}))
	shut(b, a, group)
	open(a, c, "")
	open(b, c, "")
	must(t, l.Heal())
	open(a, b, "")

	must(t, l.SetMulticast(false))
	shut(a, b, group)
	open(a, b, "")
	must(t, l.SetMulticast(true))

	must(t, l.SetLoss(50))
	eventually(t, "some probes are lost, but not all", func() bool {
		n := arrivals(t, a, b, group)
		return n > probes/4 && n < probes*3/4
	})
	must(t, l.SetLoss(0))

	must(t, b.Unplug())
	shut(a, b, "")
	must(t, b.Plug())
	open(a, b, "")

	must(t, b.SetAddr(l.Address(300)))
	open(a, b, "")
	must(t, c.ReplaceCard())
	open(c, b, "")
}

func TestIPv6Only(t *testing.T) {
	l := labtest.New(t, lab.Config{Stack: lab.IPv6Only, MTU: 1280})
	a, b := addHost(t, l, "a"), addHost(t, l, "b")
	eventually(t, "a reaches b", func() bool { return arrivals(t, a, b, "") == probes })
	out, err := shell(t, a, "ip -4 address show dev eth0; cat /sys/class/net/eth0/mtu").Output(patience)
	if err != nil || out != "1280\n" {
		t.Errorf("got %q, %v; want no IPv4 address and an MTU of 1280", out, err)
	}
}

func TestHostIsAMachineOfItsOwn(t *testing.T) {
	h := addHost(t, labtest.New(t, lab.Config{}), "alpha")
	out, err := shell(t, h, "uname -n; cat /proc/1/comm; ip route show default; ip -br link show up | cut -c1-2").Output(patience)
	if want := "alpha\nsh\nlo\net\n"; err != nil || out != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
	if status, err := shell(t, h, "exit 3").Wait(patience); status != 3 || err != nil {
		t.Errorf("exit status %d, %v; want 3", status, err)
	}
}

// stray leaves a process behind in a session of its own, which holds a lock on the file while it lives.
func stray(t *testing.T, h *lab.Host, path string) {
	t.Helper()
	shell(t, h, "setsid flock "+path+" sleep 120 &")
	eventually(t, "the stray process runs", func() bool { return locked(t, path) })
}

func locked(t *testing.T, path string) bool {
	t.Helper()
	f, err := os.OpenFile(path, os.O_CREATE, 0o600)
	must(t, err)
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func TestPowerOffKillsEverything(t *testing.T) {
	h := addHost(t, labtest.New(t, lab.Config{}), "a")
	path := filepath.Join(h.Dir, "alive")
	stray(t, h, path)
	must(t, h.PowerOff())
	if locked(t, path) {
		t.Error("a process outlived its host")
	}
	must(t, h.PowerOn())
	stray(t, h, path)
}

func TestHostsDieWithTheirOwner(t *testing.T) {
	const variable = "LAB_TEST_ALIVE"
	l := labtest.New(t, lab.Config{})
	if path := os.Getenv(variable); path != "" {
		stray(t, addHost(t, l, "a"), path)
		fmt.Println("running")
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	path := filepath.Join(l.Dir, "alive")
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), variable+"="+path, "TMPDIR="+l.Dir)
	_, err := owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	must(t, owner.Process.Kill())
	if err := owner.Wait(); err == nil || strings.TrimSpace(line) != "running" {
		t.Fatalf("the owner said %q and ended with %v", line, err)
	}
	eventually(t, "the stray process is gone", func() bool { return !locked(t, path) })
}

func TestDiskDelaysSyncs(t *testing.T) {
	h := addHost(t, labtest.New(t, lab.Config{}), "a")
	const delay = 300 * time.Millisecond
	var disk lab.Disk
	disk.SetDelay(delay)
	p, err := h.Start(lab.Command{Args: []string{"sh", "-c", "echo x > file; sync file"}, Disk: &disk})
	must(t, err)
	_, err = p.Output(patience)
	if took := time.Since(p.Started); err != nil || took < delay || disk.Slowed() != 1 {
		t.Errorf("took %v with %d syncs slowed: %v", took, disk.Slowed(), err)
	}
}
