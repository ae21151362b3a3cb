// Package witness checks exclusion from outside the lock, in memory that the
// processes of all hosts share.
package witness

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Cells is how many resources a board has.
const Cells = 1024

// ErrViolated marks an overlap, or a token that did not rise.
var ErrViolated = errors.New("exclusion violated")

// writer outweighs any number of readers in a cell's count.
const writer = 1 << 32

// Cell is one resource. It fills a cache line, so that cells do not slow each other.
type Cell struct {
	inside, lastClient, lastFence atomic.Int64
	_                             [40]byte
}

// Board is a file of cells, mapped into memory.
type Board struct {
	memory []byte
	Cells  *[Cells]Cell
}

// Open maps the board at path, and creates it if need be.
func Open(path string) (*Board, error) {
	const size = int(unsafe.Sizeof([Cells]Cell{}))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &Board{memory, (*[Cells]Cell)(unsafe.Pointer(&memory[0]))}, nil
}

// Reset forgets all holders and tokens. Nobody may be using the board.
func (b *Board) Reset() { clear(b.memory) }

// Close unmaps the board.
func (b *Board) Close() error { return unix.Munmap(b.memory) }

// Holder is a client that believes it has the lock.
type Holder struct {
	Client int
	Shared bool
	// Fence is zero where tokens need not rise.
	Fence int64
}

func (h Holder) weight() int64 {
	if h.Shared {
		return 1
	}
	return writer
}

// Enter records h inside, and reports whether it follows a different exclusive holder.
func (c *Cell) Enter(h Holder) (handover bool, err error) {
	others := c.inside.Add(h.weight()) - h.weight()
	if others >= writer || others > 0 && !h.Shared {
		return false, fmt.Errorf("%w: client %d entered beside %d writers and %d readers", ErrViolated, h.Client, others/writer, others%writer)
	}
	if h.Shared {
		return false, nil
	}
	if h.Fence != 0 {
		if last := c.lastFence.Swap(h.Fence); last >= h.Fence {
			return false, fmt.Errorf("%w: token %d followed %d", ErrViolated, h.Fence, last)
		}
	}
	self := int64(h.Client) + 1
	if c.lastClient.Load() == self {
		return false, nil
	}
	return c.lastClient.Swap(self) != 0, nil
}

// Leave records that h is about to release.
func (c *Cell) Leave(h Holder) { c.inside.Add(-h.weight()) }
