package peer

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// BenchmarkCycle times Lock and Release, on three peers that share this process.
func BenchmarkCycle(b *testing.B) {
	var fresh atomic.Int64
	sameName := func() string { return "same" }
	freshName := func() string { return strconv.FormatInt(fresh.Add(1), 36) }
	machines := startCluster(b, 3)
	for _, way := range ways {
		var clients []*Client
		for _, m := range machines {
			clients = append(clients, way.connect(b, m))
		}
		b.Run(way.name+"/same-name", func(b *testing.B) { cycle(b, clients[:1], 1, sameName) })
		b.Run(way.name+"/fresh-names", func(b *testing.B) { cycle(b, clients[:1], 1, freshName) })
		b.Run(way.name+"/handover", func(b *testing.B) { cycle(b, clients, 3, sameName) })
		b.Run(way.name+"/48-fresh-names", func(b *testing.B) { cycle(b, clients[:1], 48, freshName) })
	}
}

func cycle(b *testing.B, clients []*Client, goroutines int, name func() string) {
	b.Helper()
	b.ReportAllocs()
	before := cpuTime(b)
	var workers sync.WaitGroup
	for g := range goroutines {
		workers.Go(func() {
			for i := g; i < b.N; i += goroutines {
				h, err := clients[g%len(clients)].Lock(context.Background(), name())
				if err == nil {
					err = h.Release()
				}
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "cycles/s")
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}

// cpuTime depends less than the wall clock on what else the machine is doing.
func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkDialLockClose is the part of `peer lock` that this package does.
func BenchmarkDialLockClose(b *testing.B) {
	ctx, socket := b.Context(), startCluster(b, 1)[0].config.Socket
	for b.Loop() {
		c := must(Dial(ctx, socket))(b)
		check(b, must(c.Lock(ctx, "a"))(b).Release())
		check(b, c.Close())
	}
}
