package main

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/peer/peer/bench/job"
)

type zooKeeperDriver struct{ conn *zk.Conn }

// connectZooKeeper connects to the leader, which saves a hop.
func connectZooKeeper(ctx context.Context, hosts []netip.Addr) (d zooKeeperDriver, err error) {
	var leader []string
	for _, host := range hosts {
		address := netip.AddrPortFrom(host, job.ZooKeeperPort).String()
		answer, err := greet(ctx, address, "srvr", "Mode: ")
		if err != nil {
			return d, err
		}
		if strings.Contains(answer, "Mode: leader") {
			leader = append(leader, address)
		}
	}
	if d.conn, _, err = zk.Connect(leader, patience, zk.WithLogInfo(false)); err != nil {
		return d, err
	}
	return d, retry(ctx, func() error {
		_, _, err := d.conn.Exists("/")
		return err
	})
}

func (d zooKeeperDriver) locker(job.Job, int) (locker, error) {
	return &zooKeeperLocker{conn: d.conn}, nil
}

// zooKeeperLocker creates one ephemeral node. That is two requests a cycle,
// where the usual recipe takes three, and more for a fresh name.
type zooKeeperLocker struct {
	conn *zk.Conn
	path string
}

func (l *zooKeeperLocker) lock(ctx context.Context, name string) (grant, error) {
	l.path = "/" + strings.ReplaceAll(name, "/", "-")
	for ctx.Err() == nil {
		if _, err := l.conn.Create(l.path, nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); !errors.Is(err, zk.ErrNodeExists) {
			return grant{held: true}, err
		}
	}
	return grant{}, ctx.Err()
}

func (l *zooKeeperLocker) unlock(context.Context) error { return l.conn.Delete(l.path, -1) }
