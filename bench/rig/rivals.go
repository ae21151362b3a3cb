package rig

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/internal/lab"
)

// startEach runs a server on every host, each with a directory of its own. It does not wait for them.
func (l *LAN) startEach(command func(i int, dir string) ([]string, error)) (servers []*lab.Process, err error) {
	for i, host := range l.Hosts {
		dir := l.Path("server")
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
		args, err := command(i, dir)
		if err != nil {
			return nil, err
		}
		server, err := host.Start(lab.Command{Args: args})
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// StartRedis starts unrelated servers that save nothing.
func (l *LAN) StartRedis() ([]*lab.Process, error) {
	return l.startEach(func(_ int, dir string) ([]string, error) {
		return []string{"redis-server", "--port", strconv.Itoa(job.RedisPort), "--dir", dir,
			"--save", "", "--appendonly", "no", "--protected-mode", "no"}, nil
	})
}

// EtcdURL is where a host's etcd takes clients.
func (l *LAN) EtcdURL(host int) string {
	return fmt.Sprintf("http://%v:%d", l.Hosts[host].Addr(), job.EtcdPort)
}

// StartEtcd starts a cluster.
func (l *LAN) StartEtcd() ([]*lab.Process, error) {
	var urls, members []string
	for i, host := range l.Hosts {
		urls = append(urls, fmt.Sprintf("http://%v:2380", host.Addr()))
		members = append(members, host.Name+"="+urls[i])
	}
	return l.startEach(func(i int, dir string) ([]string, error) {
		return []string{"etcd", "--name", l.Hosts[i].Name, "--data-dir", dir, "--logger", "zap", "--log-level", "error",
			"--listen-peer-urls", urls[i], "--initial-advertise-peer-urls", urls[i],
			"--listen-client-urls", l.EtcdURL(i), "--advertise-client-urls", l.EtcdURL(i),
			"--initial-cluster", strings.Join(members, ",")}, nil
	})
}

// StartZooKeeper starts an ensemble.
func (l *LAN) StartZooKeeper() ([]*lab.Process, error) {
	var config strings.Builder
	fmt.Fprintf(&config, "clientPort=%d\ntickTime=3000\ninitLimit=10\nsyncLimit=10\nforceSync=no\nadmin.enableServer=false\n", job.ZooKeeperPort)
	for i, host := range l.Hosts {
		fmt.Fprintf(&config, "server.%d=%v:2888:3888\n", i+1, host.Addr())
	}
	return l.startEach(func(i int, dir string) ([]string, error) {
		if err := os.WriteFile(filepath.Join(dir, "myid"), []byte(strconv.Itoa(i+1)), 0o600); err != nil {
			return nil, err
		}
		file := filepath.Join(dir, "zoo.cfg")
		// The optimising compiler would run for minutes, in the other systems' turns.
		return []string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m",
			"-Dzookeeper.jmx.log4j.disable=true", "-cp", "/usr/share/java/slf4j-nop.jar:/usr/share/java/zookeeper.jar",
			"org.apache.zookeeper.server.quorum.QuorumPeerMain", file,
		}, os.WriteFile(file, []byte(config.String()+"dataDir="+dir+"\n"), 0o600)
	})
}

func (l *LAN) virtualAddress() netip.Addr { return l.Address(len(l.Hosts) + 1) }

// StartKeepalived starts a master on the first of three hosts. The second has the default priority, 100.
func (l *LAN) StartKeepalived(advert time.Duration) ([]*lab.Process, error) {
	const config = `global_defs {
	vrrp_version 3
}
vrrp_instance bench {
	state %s
	interface eth0
	virtual_router_id 1
	priority %d
	advert_int %g
	virtual_ipaddress {
		%v/16
	}
}
`
	return l.startEach(func(i int, dir string) ([]string, error) {
		file, state := filepath.Join(dir, "keepalived.conf"), "BACKUP"
		if i == 0 {
			state = "MASTER"
		}
		return []string{"keepalived", "--dont-fork", "--log-console", "--no-syslog", "--vrrp", "--use-file", file,
			"--pid", filepath.Join(dir, "pid"), "--vrrp_pid", filepath.Join(dir, "vrrp.pid"),
		}, os.WriteFile(file, fmt.Appendf(nil, config, state, 150-50*i, advert.Seconds(), l.virtualAddress()), 0o600)
	})
}

// AwaitMaster returns, to within a millisecond or so, when a host has keepalived's address.
func (l *LAN) AwaitMaster(host int) (at time.Time, err error) {
	err = l.Hosts[host].Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		err = Await(500*time.Microsecond, func() error {
			return unix.Bind(fd, &unix.SockaddrInet4{Addr: l.virtualAddress().As4()})
		})
		at = time.Now()
		return err
	})
	return at, err
}
