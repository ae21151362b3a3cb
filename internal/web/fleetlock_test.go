package web

import (
	"fmt"
	"sync"
	"testing"

	"github.com/peer/peer"
)

func (m *machine) fleet(step, id, group string, headers ...string) reply {
	m.tb.Helper()
	body := fmt.Sprintf(`{"client_params": {"group": %q, "id": %q}}`, group, id)
	return m.call("POST", "/v1/"+step, body, append([]string{noToken, "fleet-lock-protocol: true"}, headers...)...)
}

func TestFleetLockIsRecursiveAndOwned(t *testing.T) {
	t.Parallel()
	ms := startCluster(t, "m1", "m2", "m3")
	ms[0].fleet("steady-state", "a", "default").is(200)
	for _, m := range ms {
		m.fleet("pre-reboot", "a", "default").is(200)
		m.fleet("steady-state", "A", "default").is(200)
		m.fleet("pre-reboot", "A", "default").refused(409, "failed_lock_semaphore_full")
	}
	ms[1].fleet("steady-state", "a", "default").is(200)
	ms[2].fleet("pre-reboot", "A", "default").is(200)
	ms[0].fleet("pre-reboot", "a", "default").refused(409, "failed_lock_semaphore_full")

	// One client that asks every peer at once still takes one slot of two.
	var asking sync.WaitGroup
	for _, m := range ms {
		asking.Go(func() { m.fleet("pre-reboot", "w1", "workers").is(200) })
	}
	asking.Wait()
	ms[0].fleet("pre-reboot", "w2", "workers").is(200)
	ms[1].fleet("pre-reboot", "w3", "workers").refused(409, "failed_lock_semaphore_full")
}

func TestFleetLockOutlastsTheReboot(t *testing.T) {
	t.Parallel()
	ms := startCluster(t, "m1", "m2", "m3")
	ms[0].fleet("pre-reboot", "m1", "default").is(200)
	ms[0].Close()
	ms[1].fleet("pre-reboot", "m2", "default").refused(409, "failed_lock_semaphore_full")
	ms[0].start(ms[1:]...).fleet("steady-state", "m1", "default").is(200)
	ms[1].fleet("pre-reboot", "m2", "default").is(200)

	// Behind a shared address, the peer that booked may be down when its client returns.
	ms[1].Close()
	ms[2].fleet("steady-state", "m2", "default").is(200)
	ms[2].fleet("pre-reboot", "m3", "default").is(200)
}

func TestFleetLockTouchesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	m.fleet("pre-reboot", "a", "default", "fleet-lock-protocol: ").refused(400, "invalid", "fleet-lock-protocol")
	m.fleet("pre-reboot", "", "default").refused(400, "invalid", "client_params.id")
	m.fleet("pre-reboot", "a", "").refused(400, "invalid", "client_params.group")
	m.fleet("pre-reboot", "a", "default/turn").refused(400, "invalid", "client_params.group")
	m.fleet("pre-reboot", "a", "other").refused(400, "unknown_group", "default, workers")

	// An operator's booking pauses the group's reboots.
	must(m.Acquire(timely(t), "fleetlock/default", peer.Note("a")))(t)
	m.fleet("steady-state", "a", "default").is(200)
	m.fleet("pre-reboot", "a", "default").refused(409, "failed_lock_semaphore_full")
	if locks := must(m.Locks(timely(t), ""))(t).Locks; len(locks) != 1 {
		t.Errorf("left behind: %+v", locks)
	}
}
