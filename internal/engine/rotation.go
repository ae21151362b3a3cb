package engine

import (
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

const (
	// rotationLock keeps rotations apart, and its token tells a stale one from the latest.
	rotationLock = "peer-key-rotation"

	rotationPause = 10 * time.Millisecond
	// resendPause allows for a member whose link was lost and made again.
	resendPause = time.Second
)

// keyMessage asks a member to reach a stage, or says that it has, on disk.
type keyMessage struct {
	reached bool
	fence   ids.Stamp
	stage   keyStage
	key     wire.Key
}

func (m keyMessage) encode() []byte {
	return append(codec.AppendUint(codec.AppendUint(codec.AppendBool(nil, m.reached), m.fence), m.stage), m.key[:]...)
}

func decodeKeyMessage(b []byte) (keyMessage, error) {
	r := codec.NewReader(b)
	m := keyMessage{r.Bool(), r.Uint[ids.Stamp](), r.Uint[keyStage](), readBlock[wire.Key](&r)}
	if m.stage < acceptNew || m.stage > dropOld {
		r.Fail()
	}
	return m, r.Done()
}

// rotation is the one that this peer drives. It listens to its own claim on rotationLock.
type rotation struct {
	ask     keyMessage
	claim   Claim
	err     error
	reached map[ids.Session]keyStage
	askedAt map[ids.Session]clock.Instant
}

func (r *rotation) Granted(g api.Grant)  { r.ask.fence = g.Fence }
func (*rotation) Stalled(string)         {}
func (*rotation) Extended(clock.Instant) {}

func (r *rotation) Refused(err error) {
	r.err = api.Errorf(api.ErrRefused, "the key was not changed, since another rotation may be running: %v", err)
}

func (r *rotation) Revoked(cause error, _ clock.Instant) {
	r.err = api.Errorf(api.ErrNoQuorum, "the rotation was cut short, and both keys work for now: run it again (%v)", cause)
}

func (e *Engine) rotateKey(op *operation) {
	key, err := wire.ParseKey([]byte(op.Name))
	if err != nil {
		e.finish(op, api.Errorf(api.ErrInvalid, "%v", err))
		return
	}
	r := &rotation{ask: keyMessage{stage: acceptNew, key: key}, reached: map[ids.Session]keyStage{}, askedAt: map[ids.Session]clock.Instant{}}
	if r.claim, err = e.table.Claim(e.now, &api.Spec{Name: rotationLock, Try: true}, op.caller, r); err != nil {
		e.finish(op, err)
		return
	}
	done := op.done
	op.done = func(err error) {
		if e.rotation == r {
			e.rotation = nil
		}
		e.table.Release(e.now, r.claim)
		done(err)
	}
	e.driveRotation(op, r)
}

// driveRotation takes every member of the view, whoever they are by then, through each stage.
func (e *Engine) driveRotation(op *operation, r *rotation) {
	op.next, op.wake = func(*operation) { e.driveRotation(op, r) }, e.now.Add(rotationPause)
	switch {
	case r.err != nil:
		e.finish(op, r.err)
	case r.ask.fence == 0 || !e.askForStage(r):
	case r.ask.stage == dropOld:
		e.finish(op, nil)
	default:
		r.ask.stage++
		clear(r.askedAt)
		op.wake = e.now
	}
}

// askForStage reports whether every member has reached the rotation's stage.
func (e *Engine) askForStage(r *rotation) (reached bool) {
	e.rotation, reached = r, true
	for _, m := range e.roster.View().Members {
		if r.reached[m.Session] >= r.ask.stage {
			continue
		}
		reached = false
		if at, asked := r.askedAt[m.Session]; !asked || e.now.Sub(at) >= resendPause {
			r.askedAt[m.Session] = e.now
			e.sendKeyMessage(m.Session, r.ask)
		}
	}
	return reached
}

func (e *Engine) sendKeyMessage(to ids.Session, m keyMessage) {
	if to == e.config.Session {
		e.takeKeyMessage(to, m)
	} else {
		e.sendBulk(to, forKeys, m.encode())
	}
}

func (e *Engine) takeKeyMessage(from ids.Session, m keyMessage) {
	if m.reached {
		if r := e.rotation; r != nil && r.ask.fence == m.fence {
			r.reached[from] = max(r.reached[from], m.stage)
		}
		return
	}
	if m.fence < e.lastRotation {
		return
	}
	e.lastRotation = m.fence
	e.keys.advance(m.stage, m.key)
	e.save([]roster.Record{{Key: keysRecord, Value: e.keys.encode()}}, func(clock.Instant) {
		e.wire.SetKeys(e.keys.Keyring)
		e.host.Rekeyed(e.keys.Keyring)
		e.sendKeyMessage(from, keyMessage{reached: true, fence: m.fence, stage: m.stage})
	})
}

// Keys are the keys in use.
func (e *Engine) Keys() wire.Keyring { return e.keys.Keyring }

func (e *Engine) keyWarnings() (warnings []string) {
	if len(e.keys.Accept) > 0 {
		warnings = append(warnings, "a key rotation has not finished here, so two keys work: if this lasts, run `peer key rotate` again")
	}
	if e.keys.Send != e.givenKey {
		warnings = append(warnings, "the cluster key was rotated, and this peer was started with an older one: put the new key in its key file before the next start")
	}
	return warnings
}
