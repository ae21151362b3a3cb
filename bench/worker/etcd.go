package main

import (
	"context"
	"errors"
	"net/netip"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/peer/peer/bench/job"
)

type etcdDriver struct {
	client *etcd.Client
	lease  etcd.LeaseID
}

// connectEtcd connects to the leader, which saves a hop.
func connectEtcd(ctx context.Context, hosts []netip.Addr) (d etcdDriver, err error) {
	err = retry(ctx, func() error {
		for _, host := range hosts {
			address := netip.AddrPortFrom(host, job.EtcdPort).String()
			if _, err := greet(ctx, address, "GET /health HTTP/1.0\r\n\r\n", `"true"`); err != nil {
				return err
			}
			if d.client, err = etcd.New(etcd.Config{Endpoints: []string{address}, Logger: zap.NewNop()}); err != nil {
				return err
			}
			if status, err := d.client.Status(ctx, address); err == nil && status.Leader == status.Header.MemberId {
				return nil
			}
			d.client.Close()
		}
		return errors.New("etcd has no leader")
	})
	if err != nil {
		return d, err
	}
	lease, err := d.client.Grant(ctx, int64(24*time.Hour/time.Second))
	if err != nil {
		return d, err
	}
	d.lease = lease.ID
	return d, nil
}

func (d etcdDriver) locker(job.Job, int) (locker, error) { return &etcdLocker{etcdDriver: d}, nil }

// etcdLocker creates a leased key if there is none. The client's own Mutex
// waits on a watch, which under contention often sits out a 100 ms timer.
type etcdLocker struct {
	etcdDriver
	name string
}

func (l *etcdLocker) lock(ctx context.Context, name string) (grant, error) {
	l.name = name
	for {
		reply, err := l.client.Txn(ctx).
			If(etcd.Compare(etcd.CreateRevision(name), "=", 0)).
			Then(etcd.OpPut(name, "", etcd.WithLease(l.lease))).Commit()
		if err != nil {
			return grant{}, err
		}
		if reply.Succeeded {
			return grant{held: true, fence: reply.Header.Revision}, nil
		}
	}
}

func (l *etcdLocker) unlock(ctx context.Context) error {
	_, err := l.client.Delete(ctx, l.name)
	return err
}
