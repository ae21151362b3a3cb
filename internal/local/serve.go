package local

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// maxBacklog is how many bytes may wait for a client that does not read. Past
// it, the server stops reading from that client and skips news that later news
// replaces, so what is added is bounded by the claims that the client has.
const maxBacklog = 256 << 10

var errMalformed error = &api.Error{Code: api.ErrInvalid, Text: "the peer cannot read this client's request: use the same version of both"}

// visit is the server's end of one connection.
type visit struct {
	peer   Peer
	caller *api.Caller
	sock   *net.UnixConn
	in     frameReader
	out    *outbox
	now    clock.Instant // of the last read

	batch  Batch
	mu     sync.Mutex // taken inside the peer's lock
	claims map[claimID]*servedClaim
}

func (s *Server) serve(peer Peer, loop *busy.Loop, sock *net.UnixConn) {
	defer func() { _ = sock.Close() }()
	out, err := newOutbox(sock)
	if err != nil {
		return
	}
	defer context.AfterFunc(s.life, func() {
		_ = sock.SetReadDeadline(time.Now())
		_ = sock.SetWriteDeadline(time.Now().Add(lastWrite))
	})()
	v := &visit{peer: peer, sock: sock, in: frameReader{from: sock, limit: maxRequest}, out: out}
	if v.caller, err = s.doorman.identify(sock); err == nil {
		err = s.clients.Take(v.caller)
	}
	if err == nil {
		defer s.clients.Return(v.caller)
		err = v.run(loop)
	}
	v.fail(err)
	if v.batch != nil {
		// Only the client's own hang-up proves that it has stopped using its holds.
		_, _ = io.Copy(io.Discard, sock)
		v.batch.Close()
	}
}

// fail tells the client why the connection is over, if that is news to it.
func (v *visit) fail(err error) {
	if errors.Is(err, codec.ErrMalformed) {
		err = errMalformed
	}
	if _, ours := errors.AsType[api.Code](err); ours {
		v.out.add(&frame{kind: kindFailure, err: err})
	}
	v.out.drain(briefly)
}

func (v *visit) run(loop *busy.Loop) error {
	var f frame
	if err := v.in.next(&f); err != nil {
		return err
	}
	if f.kind != kindHello {
		return codec.ErrMalformed
	}
	if f.version != version {
		return api.Errorf(api.ErrRefused, "this client speaks version %d of the socket protocol and the running peer version %d: upgrade the older, and restart the peer", f.version, version)
	}
	v.pong(&f)
	for v.batch == nil {
		if !v.in.buffered() {
			v.flush()
		}
		if err := v.in.next(&f); err != nil {
			return err
		}
		switch v.now = clock.Now(); f.kind {
		case kindQuery:
			return v.query(f.body)
		case kindWatch:
			return v.watch(f.body)
		}
		if err := v.handle(&f); err != nil {
			return err
		}
	}
	return v.serveClaims(loop, &f)
}

// serveClaims leaves the reading to loop, except while the client is behind.
func (v *visit) serveClaims(loop *busy.Loop, f *frame) error {
	failure := v.handleBuffered(f)
	read := func(fd uintptr) busy.Outcome {
		var some bool
		if some, failure = v.in.fillNow(fd); some {
			v.now = clock.Now()
			failure = v.handleBuffered(f)
		}
		switch {
		case failure != nil || v.behind():
			return busy.Stop
		case some:
			return busy.Served
		}
		return busy.Empty
	}
	for failure == nil {
		v.flush()
		if err := loop.Serve(v.out.raw, busy.Ordinary, read); errors.Is(err, net.ErrClosed) {
			return err
		} else if err != nil {
			return api.Errorf(api.ErrLimit, "the peer cannot serve another client: %v: end some, and try again", err)
		}
	}
	return failure
}

func (v *visit) handleBuffered(f *frame) (err error) {
	for err == nil && v.in.buffered() {
		if err = v.in.next(f); err == nil {
			err = v.handle(f)
		}
	}
	v.batch.Flush()
	v.out.flush()
	return err
}

func (v *visit) handle(f *frame) error {
	switch f.kind {
	case kindPing:
		v.pong(f)
	case kindClaim, kindJoin:
		return v.claim(f)
	case kindRelease, kindDrop:
		v.finish(f)
	default:
		return codec.ErrMalformed
	}
	return nil
}

func (v *visit) pong(ping *frame) {
	v.out.add(&frame{kind: kindPong, sent: ping.sent, at: clock.Now(), terms: v.peer.Terms()})
}

// flush waits if the client is behind.
func (v *visit) flush() {
	v.out.flush()
	if v.behind() {
		v.out.drain(nil)
	}
}

func (v *visit) behind() bool { return v.out.backlog() > maxBacklog }

// untilHangUp returns a context that ends when the client or the server does.
// The caller must call stop, which waits for the reading to end.
func (v *visit) untilHangUp() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, v.sock)
	}()
	return ctx, func() {
		_ = v.sock.SetReadDeadline(time.Now())
		<-ctx.Done()
	}
}

func (v *visit) query(body []byte) error {
	var q Query
	if json.Unmarshal(body, &q) != nil {
		return codec.ErrMalformed
	}
	ctx, stop := v.untilHangUp()
	defer stop()
	defer v.keepWorking()()
	answer, err := v.peer.Ask(ctx, v.caller, q)
	if err == nil {
		err = v.sendResult(&answer)
		v.out.drain(nil)
	}
	return err
}

func (v *visit) watch(body []byte) error {
	var filter api.Filter
	if json.Unmarshal(body, &filter) != nil {
		return codec.ErrMalformed
	}
	ctx, stop := v.untilHangUp()
	defer stop()
	// The first event waits for the other members, which can take a lease.
	started := v.keepWorking()
	defer started()
	for event, err := range v.peer.Watch(ctx, v.caller, filter) {
		started()
		if err == nil {
			err = v.sendResult(&event)
		}
		if err != nil {
			return err
		}
		v.flush()
	}
	return nil
}

// keepWorking tells the client now and then that the peer is alive, until stop is called.
func (v *visit) keepWorking() (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(tick):
				if !v.behind() {
					v.out.add(&frame{kind: kindWorking})
					v.out.flush()
				}
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
}

func (v *visit) sendResult[Result Answer | api.Event](result *Result) error {
	body, err := json.Marshal(result)
	if err != nil || len(body) >= maxReply {
		return api.Errorf(api.ErrLimit, "the answer is too large to send: ask about fewer names")
	}
	v.out.add(&frame{kind: kindResult, body: body})
	return nil
}
