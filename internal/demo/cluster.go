package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/peer/peer"
)

// The machines, by their place in a cluster. Ranks rise in this order.
const (
	alpha = iota
	beta
	gamma
	machines
)

var names = [machines]string{"alpha", "beta", "gamma"}

const pollEvery = 10 * time.Millisecond

// cluster is three peer processes and the directory that holds all their files.
type cluster struct {
	dir      string
	program  string
	loopback string
	keep     bool
	machines [machines]machine
}

// machine is one peer process. All but port are nil while it is down.
type machine struct {
	port    int
	process *os.Process
	exited  chan struct{}
	client  *peer.Client
}

func newCluster(program string, keep bool) (*cluster, error) {
	dir, err := os.MkdirTemp("", "peer-demo-")
	if err != nil {
		return nil, fmt.Errorf("%w: set TMPDIR to a directory that you can write to", err)
	}
	c := &cluster{dir: dir, program: program, keep: keep}
	if err := c.prepare(); err != nil {
		return nil, errors.Join(err, c.destroy())
	}
	return c, nil
}

func (c *cluster) prepare() (err error) {
	if c.loopback, err = loopbackName(); err != nil {
		return err
	}
	if err := c.pickPorts(); err != nil {
		return err
	}
	if c.keep {
		// "go run" deletes its binary on exit, and the user will need one.
		binary, err := os.ReadFile(c.program)
		if err != nil {
			return err
		}
		c.program = c.path("peer")
		if err := os.WriteFile(c.program, binary, 0o700); err != nil {
			return err
		}
	}
	return os.WriteFile(c.path("cluster.key"), []byte(peer.NewKey().Text()+"\n"), 0o600)
}

func loopbackName() (string, error) {
	all, err := net.Interfaces()
	if err != nil {
		return "", err
	}
	for _, each := range all {
		if each.Flags&net.FlagLoopback != 0 && each.Flags&net.FlagUp != 0 {
			return each.Name, nil
		}
	}
	return "", errors.New("no loopback interface is up: run 'ip link set lo up'")
}

// pickPorts finds ports that are free for both UDP and TCP. It holds each
// until it has them all, so that they differ.
func (c *cluster) pickPorts() error {
	const attempts = 100
	m := 0
	for range attempts {
		tcp, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer tcp.Close()
		if udp, err := net.ListenPacket("udp4", tcp.Addr().String()); err == nil {
			udp.Close()
			c.machines[m].port = tcp.Addr().(*net.TCPAddr).Port
			if m++; m == machines {
				return nil
			}
		}
	}
	return errors.New("no port is free on 127.0.0.1: close some programs and try again")
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }
func (c *cluster) socket(m int) string     { return c.path(names[m] + ".sock") }
func (c *cluster) log(m int) string        { return c.path(names[m] + ".log") }
func (c *cluster) address(m int) string    { return fmt.Sprint("127.0.0.1:", c.machines[m].port) }

// up starts the machines that are down, and waits until all three can grant and vote.
func (c *cluster) up(ctx context.Context) error {
	for m := range machines {
		if c.machines[m].process == nil {
			if err := c.start(m); err != nil {
				return err
			}
		}
	}
	for m := 0; m < machines; {
		ready, err := c.ready(ctx, m)
		switch {
		case err != nil:
			return err
		case ready:
			m++
		default:
			time.Sleep(pollEvery)
		}
	}
	return nil
}

func (c *cluster) start(m int) error {
	log, err := os.OpenFile(c.log(m), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(c.program, "up",
		"--key-file", c.path("cluster.key"), "--expect", strconv.Itoa(machines),
		"--name", names[m], "--rank", strconv.Itoa(rank(m)),
		"--data-dir", c.path(names[m]), "--socket", c.socket(m),
		"--interface", c.loopback, "--no-multicast", "--port", strconv.Itoa(c.machines[m].port),
		"--join", c.address((m+1)%machines), "--join", c.address((m+2)%machines))
	// The user's settings are for a real cluster.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PEER_") })
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = detached(c.keep)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // its log says more than its status
		close(exited)
	}()
	c.machines[m].process, c.machines[m].exited = command.Process, exited
	return nil
}

func rank(m int) int { return m + 1 }

func (c *cluster) ready(ctx context.Context, m int) (bool, error) {
	for each := range machines {
		select {
		case <-c.machines[each].exited:
			log, _ := os.ReadFile(c.log(each))
			lines := strings.Split(strings.TrimSpace(string(log)), "\n")
			return false, fmt.Errorf("%s did not start: %s", names[each], strings.TrimPrefix(lines[len(lines)-1], "peer: "))
		case <-ctx.Done():
			return false, context.Cause(ctx)
		default:
		}
	}
	if c.machines[m].client == nil {
		client, err := peer.Dial(ctx, c.socket(m))
		if errors.Is(err, peer.ErrNoPeer) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		c.machines[m].client = client
	}
	status, err := c.machines[m].client.Status(ctx)
	voters := slices.DeleteFunc(status.Members, func(member peer.Member) bool { return !member.Voter })
	return status.Ready && len(voters) == machines, err
}

// kill ends a peer with no warning, as a power cut would.
func (c *cluster) kill(m int) {
	victim := &c.machines[m]
	if victim.process != nil {
		_ = victim.process.Kill() // fails only if it has exited
		<-victim.exited
	}
	if victim.client != nil {
		victim.client.Close()
	}
	*victim = machine{port: victim.port}
}

func (c *cluster) destroy() error {
	for m := range machines {
		c.kill(m)
	}
	return os.RemoveAll(c.dir)
}

func (c *cluster) disconnect() {
	for _, m := range c.machines {
		m.client.Close()
	}
}

func (c *cluster) instructions() string {
	var pids []string
	for _, m := range c.machines {
		pids = append(pids, strconv.Itoa(m.process.Pid))
	}
	return fmt.Sprintf(`
The three peers are still running. Point any shell at alpha (or at beta.sock, or gamma.sock):

  export PEER_SOCKET=%s PATH=%s:"$PATH"

Then try:

  peer status
  peer lock printer -- sleep 30 &
  peer locks

To stop them:

  kill -9 %s; rm -r %[2]s
`, shellWord(c.socket(alpha)), shellWord(c.dir), strings.Join(pids, " "))
}

// shellWord quotes a path, if a shell would otherwise read anything into it.
func shellWord(path string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if strings.Trim(path, plain) == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
