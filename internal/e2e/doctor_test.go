package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/doctor"
	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/wire"
)

// finding is part of a finding's text, with its level and check.
type finding = doctor.Finding

func problem(check doctor.Check, text string) finding {
	return finding{Level: doctor.Problem, Check: check, Text: text}
}

func note(check doctor.Check, text string) finding {
	return finding{Level: doctor.Note, Check: check, Text: text}
}

func fine(check doctor.Check, text string) finding {
	return finding{Level: doctor.OK, Check: check, Text: text}
}

// diagnose runs the doctor until it has every finding wanted, and finds a problem only if one is wanted.
func (l *lan) diagnose(p *lab.Peer, flags []string, wanted ...finding) (report doctor.Report) {
	l.Helper()
	healthy := !slices.ContainsFunc(wanted, func(f finding) bool { return f.Level == doctor.Problem })
	l.eventually(func() error {
		run := l.start(p, append([]string{"doctor", "--json"}, flags...)...)
		exit, err := run.Wait(patience)
		l.must(err)
		report = doctor.Report{}
		l.must(json.Unmarshal([]byte(run.Stdout()), &report))
		if exit != min(report.Problems(), 1) || report.Healthy != (exit == 0) {
			l.Fatalf("exit status %d for %s", exit, run.Stdout())
		}
		for _, want := range wanted {
			if !slices.ContainsFunc(report.Findings, func(f finding) bool {
				return f.Level == want.Level && f.Check == want.Check && strings.Contains(f.Text, want.Text)
			}) {
				return fmt.Errorf("no %v in %v", want, report.Findings)
			}
		}
		if report.Healthy != healthy {
			return fmt.Errorf("a problem in %v", report.Findings)
		}
		return nil
	})
	return report
}

// firewall filters what comes in to the host.
func (l *lan) firewall(h *lab.Host, rule string) {
	l.Helper()
	l.shell(h, fmt.Sprintf("nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in %s'", rule))
}

func TestDoctorCountsVoters(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	a, b, c := peers[0], peers[1], peers[2]
	report := l.diagnose(a, nil, fine(doctor.CheckResilience, "any 1 can be lost"), fine(discovery.TopicMulticast, "arrive"))
	if *report.CanLose != 1 {
		t.Errorf("three voters can lose %d", *report.CanLose)
	}
	if text := l.run(a, "doctor"); !strings.HasSuffix(text, "No problem found.") {
		t.Errorf("a sound cluster gets:\n%s", text)
	}

	l.must(c.Host.PowerOff())
	l.diagnose(a, nil, problem(doctor.CheckCluster, `voter "c" is absent`), note(doctor.CheckResilience, "no more can be lost"))

	l.must(b.Host.PowerOff())
	l.diagnose(a, nil, problem(doctor.CheckQuorum, "no quorum"),
		problem(doctor.CheckCluster, `voter "b" does not answer`), problem(doctor.CheckCluster, `voter "c" does not answer`))
}

func TestDoctorNamesTheOneOfTwoThatCannotBeLost(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.founders(2)
	l.up(peers...)
	l.settle(peers...)
	members := l.status(peers[0]).Members
	if !members[0].Voter {
		slices.Reverse(members)
	}
	for _, p := range peers {
		l.diagnose(p, nil, note(doctor.CheckResilience, members[0].Name+" is the sole voter and cannot be lost. Any third machine cures that."))
	}
	l.up(l.install(l.host("third")))
	l.diagnose(peers[0], nil, fine(doctor.CheckResilience, "any 1 can be lost"))
}

func TestDoctorFindsNoMulticast(t *testing.T) {
	l := newLAN(t, lab.Config{})
	l.must(l.SetMulticast(false))
	peers := l.founders(2)
	a, b := peers[0], peers[1]
	l.up(peers...)
	l.diagnose(a, nil, problem(discovery.TopicMulticast, "the network passes no multicast"), problem(doctor.CheckQuorum, "1 of 2"))

	// Once they have met, the doctor waits for the verdict rather than pass a young cluster.
	l.must(b.Stop())
	pointAt(a, b)
	l.up(b)
	l.settle(peers...)
	run := l.start(b, "doctor")
	l.wantExit(run, 1)
	if !strings.Contains(run.Stdout(), "no multicast from other peers is heard") {
		t.Errorf("without multicast the doctor says:\n%s", run.Stdout())
	}
}

func TestDoctorFindsABlockedPort(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.founders(2)
	a, b := peers[0], peers[1]
	l.firewall(b.Host, fmt.Sprintf("udp dport %d drop", discovery.DefaultPort))
	l.up(peers...)
	l.diagnose(a, nil, problem(discovery.TopicPort, fmt.Sprintf("%v:%d", b.Host.Addr(), discovery.DefaultPort)))
	l.diagnose(b, nil, problem(discovery.TopicPort, "a port is blocked"))
}

func TestDoctorFindsThisMachinesFirewall(t *testing.T) {
	l := newLAN(t, lab.Config{})
	a := l.founders(2)[0]
	l.firewall(a.Host, "meta l4proto udp drop")
	l.up(a)
	l.diagnose(a, nil, problem(discovery.TopicPort, "this machine's firewall"))
}

func TestDoctorFindsAnotherKey(t *testing.T) {
	l := newLAN(t, lab.Config{})
	a := l.cluster(1)[0]
	stranger := l.withNewKey().install(l.host("stranger"))
	l.up(stranger)
	l.diagnose(stranger, nil, problem(discovery.TopicKey, a.Host.Addr().String()))
	// To a cluster that misses nobody, it may be just a neighbour.
	l.diagnose(a, nil, note(discovery.TopicKey, stranger.Host.Addr().String()))
}

func TestDoctorFindsAnotherWireVersion(t *testing.T) {
	l := newLAN(t, lab.Config{})
	a, newer := l.founders(2)[0], l.host("newer")
	l.up(a)
	l.status(a)
	packet := wire.NewEnvelope(wire.Keyring{Send: wire.NewKey()}).Seal(nil, wire.FirstDiscoveryKind, nil)
	packet[0] += 1 << 4
	l.must(newer.Do(func() error {
		conn, err := net.Dial("udp", net.JoinHostPort(a.Host.Addr().String(), fmt.Sprint(discovery.DefaultPort)))
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = conn.Write(packet)
		return err
	}))
	l.diagnose(a, nil, problem(discovery.TopicVersion,
		fmt.Sprintf("(%v speaks version %d); this release speaks only version %d", newer.Addr(), wire.Version+1, wire.Version)))
}

func TestDoctorFindsTheWrongInterface(t *testing.T) {
	l := newLAN(t, lab.Config{})
	l.cluster(1)
	astray := l.install(l.host("astray"), "--interface", "eth1")
	l.up(astray)
	l.diagnose(astray, nil, problem(discovery.TopicInterface, `no usable interface matches "eth1"`))

	l.must(astray.Host.IP("link add eth1 type veth peer name far", "address add 192.168.9.1/24 dev eth1", "link set far up", "link set eth1 up"))
	l.diagnose(astray, nil, problem(discovery.TopicInterface, "give --interface eth0"))

	confined := l.install(l.host("confined"), "--interface", "lo")
	l.up(confined)
	l.diagnose(confined, nil, problem(discovery.TopicInterface, "keeps this peer to loopback"))
}

func TestDoctorFindsARelayedLink(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	sides := without(peers, l.rosterLeader(peers...))
	l.must(l.Partition(hosts(sides[0]), hosts(sides[1])))
	l.run(sides[0], "lock", "across", "true")
	l.diagnose(sides[0], nil, problem(doctor.CheckLinks, fmt.Sprintf("packets to %q are relayed", sides[1].Host.Name)))
}

func TestDoctorHelpsWhereNoPeerRuns(t *testing.T) {
	l := newLAN(t, lab.Config{})
	idle := l.install(l.host("idle"))
	noPeer := problem(doctor.CheckPeer, "no peer runs")
	settings := filepath.Join(l.Dir, "settings")
	l.must(os.WriteFile(settings, []byte("\nPEER_EXPECT=three\n"), 0o600))
	l.diagnose(idle, []string{"--settings", settings, "--key-file", "missing"}, noPeer, note(doctor.CheckNeighbours, "no peer is heard on eth0"),
		problem(doctor.CheckSettings, "line 2"), problem(discovery.TopicKey, "does not exist"))

	addr := l.cluster(1)[0].Host.Addr().String()
	l.diagnose(idle, []string{"--key-file", l.keyFile}, noPeer, fine(doctor.CheckNeighbours, `with this key are heard on "eth0" (`+addr))
	l.diagnose(idle, []string{"--key-file", l.withNewKey().keyFile}, noPeer, problem(discovery.TopicKey, addr))
}
