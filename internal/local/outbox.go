package local

import (
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/peer/peer/internal/busy"
)

// outbox writes frames to a socket without ever blocking its caller. The
// caller of flush does the write itself, and takes along what others add
// meanwhile. A goroutine is started only while the socket is full.
//
// A failed write discards everything. It does not end the connection: only the
// reader knows that it has seen all that the other side sent.
type outbox struct {
	conn     busy.Socket
	raw      syscall.RawConn
	tryWrite func(fd uintptr)

	mu      sync.Mutex
	queued  []byte
	writing bool
	broken  bool
	emptied chan struct{} // made by a waiter; closed when writing ends

	// These belong to whoever set writing.
	batch   []byte
	written int
	failure error
}

// callerRounds is how many writes one caller does for others before it hands over.
const callerRounds = 4

func newOutbox(conn busy.Socket) (*outbox, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	o := &outbox{conn: conn, raw: raw}
	o.tryWrite = func(fd uintptr) { o.written, o.failure = writeNow(int(fd), o.batch) }
	return o, nil
}

func (o *outbox) add(f *frame) {
	o.mu.Lock()
	if !o.broken {
		o.queued = f.append(o.queued)
	}
	o.mu.Unlock()
}

// backlog is how many bytes wait behind the write in progress.
func (o *outbox) backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queued)
}

func (o *outbox) flush() {
	o.mu.Lock()
	if o.writing || len(o.queued) == 0 {
		o.mu.Unlock()
		return
	}
	o.writing = true
	o.takeQueued()
	o.mu.Unlock()

	for range callerRounds {
		err := o.raw.Control(o.tryWrite)
		if err == nil && !errors.Is(o.failure, syscall.EAGAIN) && !errors.Is(o.failure, syscall.EINTR) {
			err = o.failure
		}
		if err == nil && o.written < len(o.batch) {
			go o.writeSlowly(o.batch[max(o.written, 0):])
			return
		}
		if !o.wrote(err) {
			return
		}
	}
	go o.writeSlowly(o.batch)
}

func (o *outbox) writeSlowly(rest []byte) {
	for {
		_, err := o.conn.Write(rest)
		if !o.wrote(err) {
			return
		}
		rest = o.batch
	}
}

// wrote ends one write, and reports whether batch now holds another.
func (o *outbox) wrote(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cap(o.batch) > busyBuffer {
		o.batch = nil
	}
	if err != nil {
		o.broken, o.queued = true, nil
	}
	if len(o.queued) > 0 {
		o.takeQueued()
		return true
	}
	o.writing = false
	if o.emptied != nil {
		close(o.emptied)
		o.emptied = nil
	}
	return false
}

func (o *outbox) takeQueued() { o.batch, o.queued = o.queued, o.batch[:0] }

// drain flushes, waits, and reports whether all was written. A nil timeout never fires.
func (o *outbox) drain(timeout func() <-chan time.Time) bool {
	o.flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writing {
		if o.emptied == nil {
			o.emptied = make(chan struct{})
		}
		emptied := o.emptied
		o.mu.Unlock()
		var late <-chan time.Time
		if timeout != nil {
			late = timeout()
		}
		select {
		case <-emptied:
			o.mu.Lock()
		case <-late:
			o.mu.Lock()
			return false
		}
	}
	return !o.broken
}

// briefly is the timeout of a last write to a side that may not be reading.
func briefly() <-chan time.Time { return time.After(lastWrite) }

const lastWrite = time.Second
