package demo

import (
	"context"
	"fmt"
	"sync"

	"github.com/peer/peer"
)

// referee checks, from outside the peers, that the holds of one name never
// overlap and that their tokens rise.
type referee struct {
	mu       sync.Mutex
	holder   string
	hold     context.Context // ends when the last holder has to stop
	released bool
	fence    peer.Fence
}

// enter records that machine has begun a hold, which lasts until leave or the end of hold.
func (r *referee) enter(hold context.Context, machine string, fence peer.Fence) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hold != nil && !r.released && r.hold.Err() == nil {
		return fmt.Errorf("%s and %s held the same name at once: this is a bug, please report it", r.holder, machine)
	}
	if fence <= r.fence {
		return fmt.Errorf("%s got token %d after %d: this is a bug, please report it", machine, fence, r.fence)
	}
	r.holder, r.hold, r.released, r.fence = machine, hold, false, fence
	return nil
}

func (r *referee) leave(fence peer.Fence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.released = r.released || fence == r.fence
}
