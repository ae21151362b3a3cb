package main

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncpool "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/peer/peer/bench/job"
)

// expiry is long, so that no rival spends time on renewals or loses a lock on a bad link.
const expiry = 10 * time.Minute

const releaseScript = `if redis.call("get", KEYS[1]) == ARGV[1] then return redis.call("del", KEYS[1]) end return 0`

func newRedisClient(ctx context.Context, host netip.Addr) (*redis.Client, error) {
	address := netip.AddrPortFrom(host, job.RedisPort).String()
	if _, err := greet(ctx, address, "PING\r\nQUIT\r\n", "PONG"); err != nil {
		return nil, err
	}
	// RESP2 spares the client a check for push messages before each command.
	return redis.NewClient(&redis.Options{
		Addr: address, Protocol: 2, PoolSize: 32, DisableIdentity: true,
		DialTimeout: patience, ReadTimeout: -2, WriteTimeout: -2, // -2: set no deadlines
	}), nil
}

type redisDriver struct {
	client  *redis.Client
	release *redis.Script
}

func connectRedis(ctx context.Context, host netip.Addr) (redisDriver, error) {
	client, err := newRedisClient(ctx, host)
	return redisDriver{client, redis.NewScript(releaseScript)}, err
}

func (d redisDriver) locker(_ job.Job, client int) (locker, error) {
	return &redisLocker{redisDriver: d, owner: strconv.Itoa(client)}, nil
}

type redisLocker struct {
	redisDriver
	owner, name string
}

func (l *redisLocker) lock(ctx context.Context, name string) (grant, error) {
	l.name = name
	for {
		if won, err := l.client.SetNX(ctx, name, l.owner, expiry).Result(); won || err != nil {
			return grant{held: true}, err
		}
	}
}

func (l *redisLocker) unlock(ctx context.Context) error {
	deleted, err := l.release.Run(ctx, l.client, []string{l.name}, l.owner).Int()
	if err == nil && deleted != 1 {
		err = fmt.Errorf("%s was no longer held", l.name)
	}
	return err
}

type redlockDriver struct{ *redsync.Redsync }

func connectRedlock(ctx context.Context, hosts []netip.Addr) (redlockDriver, error) {
	var pools []redsyncpool.Pool
	for _, host := range hosts {
		client, err := newRedisClient(ctx, host)
		if err != nil {
			return redlockDriver{}, err
		}
		pools = append(pools, goredis.NewPool(client))
	}
	return redlockDriver{redsync.New(pools...)}, nil
}

func (d redlockDriver) locker(job.Job, int) (locker, error) {
	return &redlockLocker{redlockDriver: d}, nil
}

type redlockLocker struct {
	redlockDriver
	mutex *redsync.Mutex
}

func (l *redlockLocker) lock(ctx context.Context, name string) (grant, error) {
	l.mutex = l.NewMutex(name, redsync.WithExpiry(expiry), redsync.WithTries(math.MaxInt32), redsync.WithRetryDelay(0))
	return grant{held: true}, l.mutex.LockContext(ctx)
}

func (l *redlockLocker) unlock(ctx context.Context) error {
	if released, err := l.mutex.UnlockContext(ctx); !released {
		return fmt.Errorf("%s was no longer held: %w", l.mutex.Name(), err)
	}
	return nil
}
