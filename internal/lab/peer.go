package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/peer/peer/internal/api"
)

// answerLimit bounds the wait for what a sound peer does at once.
const answerLimit = 30 * time.Second

// Peer is one installation of peer on a host. Its fields may be changed between starts.
type Peer struct {
	Host                             *Host
	Binary, KeyFile, DataDir, Socket string
	// Flags are further flags of `peer up`.
	Flags []string
	Disk  *Disk
	// Process is the latest `peer up`.
	Process *Process
}

// NewPeer gives a peer its own data directory and socket, but does not start it.
func (h *Host) NewPeer(binary, keyFile string, flags ...string) (*Peer, error) {
	dir, err := os.MkdirTemp(h.Dir, "peer")
	if err != nil {
		return nil, err
	}
	return &Peer{
		Host: h, Binary: binary, KeyFile: keyFile, Flags: flags,
		DataDir: filepath.Join(dir, "data"), Socket: filepath.Join(dir, "socket"),
	}, nil
}

// Up starts `peer up` and does not wait for it.
func (p *Peer) Up() (err error) {
	c := p.command(p.Binary, "up", "--key-file", p.KeyFile, "--data-dir", p.DataDir)
	c.Args, c.Disk = append(c.Args, p.Flags...), p.Disk
	p.Process, err = p.Host.Start(c)
	return err
}

// Stop sends the peer SIGTERM and waits for a clean exit.
func (p *Peer) Stop() error {
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	_, err := p.Process.Output(answerLimit)
	return err
}

// Kill sends the peer SIGKILL and waits until it is gone. Its clients live on.
func (p *Peer) Kill() error {
	if err := p.Process.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	_, err := p.Process.Wait(answerLimit)
	return err
}

// Start runs the peer command, pointed at this peer.
func (p *Peer) Start(args ...string) (*Process, error) {
	return p.Host.Start(p.command(append([]string{p.Binary}, args...)...))
}

// Shell runs a script, in which `peer` finds this peer.
func (p *Peer) Shell(script string) (*Process, error) {
	return p.Host.Start(p.command("sh", "-c", script))
}

func (p *Peer) command(args ...string) Command {
	path := filepath.Dir(p.Binary) + string(filepath.ListSeparator) + os.Getenv("PATH")
	return Command{Args: args, Env: []string{"PATH=" + path, "PEER_SOCKET=" + p.Socket}}
}

// Status runs `peer status --json`. A peer that is not ready is no error.
func (p *Peer) Status() (status api.Status, err error) {
	proc, err := p.Start("status", "--json")
	if err != nil {
		return status, err
	}
	exit, err := proc.Wait(answerLimit)
	if err != nil {
		return status, err
	}
	if err := json.Unmarshal([]byte(proc.Stdout()), &status); err != nil {
		return status, fmt.Errorf("%v: exit status %d, %w: %s", proc, exit, err, proc.Stderr())
	}
	if status.Ready != (exit == 0) {
		return status, fmt.Errorf("%v: exit status %d, but ready is %v", proc, exit, status.Ready)
	}
	return status, nil
}
