package daemon

import (
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
)

// session is one client's claims. The daemon's mutex guards it.
type session struct {
	daemon *Daemon
	caller *api.Caller
	// outlet is nil for the client in this process.
	outlet  local.Outlet
	owners  *owner // a list
	touched uint64 // one more than the round in which outlet was last queued
	ended   error
	streak  local.Streak // of the client in this process
}

// Connect implements local.Peer.
func (d *Daemon) Connect(caller *api.Caller, out local.Outlet) local.Batch {
	return d.connect(caller, out)
}

func (d *Daemon) connect(caller *api.Caller, out local.Outlet) *session {
	s := &session{daemon: d, caller: caller, outlet: out}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions[s] = struct{}{}
	return s
}

func (s *session) Terms() local.Terms         { return s.daemon.terms }
func (s *session) Until() clock.Instant       { return clock.Instant(s.daemon.until.Load()) }
func (s *session) Silent(clock.Instant) error { return nil }
func (s *session) Flush()                     { s.daemon.step() }

// enter is Daemon.enterAt, unless the session has ended.
func (s *session) enter(now clock.Instant) error {
	d := s.daemon
	if !d.enterAt(now) {
		d.mu.Lock()
		if s.ended == nil {
			s.ended = d.errHalted()
		}
	}
	err := s.ended
	if err != nil {
		d.mu.Unlock()
	}
	return err
}

func (s *session) leave() {
	if s.outlet == nil {
		s.daemon.leaveTogether(0)
	} else {
		s.daemon.mu.Unlock()
	}
}

// leaveAfterRelease is leave, except that a streak's next claim does the sending.
func (s *session) leaveAfterRelease() {
	d := s.daemon
	switch {
	case s.outlet != nil:
	case s.streak.Running():
		s.streak.Released(d.now)
		d.wakeBy(d.now.Add(local.LongestHoldBack))
	default:
		d.leaveTogether(1) // it is one of them itself
		d.mu.Lock()
		s.streak.Released(clock.Now())
	}
	d.mu.Unlock()
}

// touch has the sender flush the session's outlet.
func (s *session) touch() {
	if out := &s.daemon.outgoing; s.outlet != nil && s.touched != out.round+1 {
		s.touched = out.round + 1
		out.outlets = append(out.outlets, s.outlet)
	}
}

func (s *session) Claim(now clock.Instant, r *local.Request, l local.Listener) (local.Claim, error) {
	caller := s.caller
	if r.Program != "" {
		if err := api.CheckName(r.Program); err != nil {
			return nil, err
		}
		caller = new(*caller)
		caller.Program = r.Program
	}
	if err := s.enter(now); err != nil {
		return nil, err
	}
	d := s.daemon
	s.streak.Claimed(d.now)
	if s.outlet == nil && d.woken > 0 {
		d.woken--
	}
	h := d.spare.Get()
	// Another process may pass on a ticket without telling us.
	h.booking, h.joinable = r.Book, s.outlet != nil && !r.Book
	h.adopt(&h.first, s, l)
	d.asking = h
	claim, err := d.engine.Claim(d.now, &r.Spec, caller, h)
	d.asking = nil
	if err != nil {
		h.first.unlink()
		s.leave()
		return nil, err
	}
	h.claim = claim
	if s.outlet != nil || d.woken > 0 || d.yielding || h.answered() {
		s.leave()
		return &h.first, nil
	}
	d.loop.Ask(d.leave, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return h.answered()
	})
	return &h.first, nil
}

func (s *session) Share(c local.Claim, fence ids.Stamp) {
	d := s.daemon
	d.mu.Lock()
	defer d.mu.Unlock()
	if o, ok := c.(*owner); ok && o.listener != nil && o.hold.fence == fence {
		o.hold.joinable, d.shared[fence] = true, o.hold
	}
}

var errNoSuchHold error = &api.Error{Code: api.ErrLost, Text: "the hold has ended, or was taken through another peer: take the lock again"}

func (s *session) Join(id ids.Hold, how local.Joining, l local.Listener) (local.Claim, error) {
	if err := s.enter(clock.Now()); err != nil {
		return nil, err
	}
	defer s.leave()
	d := s.daemon
	h := d.shared[id.Fence]
	switch {
	case id.Node != d.terms.Node || (h == nil && how == local.Attach):
		return nil, errNoSuchHold
	case h == nil:
		return s.resume(id.Fence, how, l)
	case h.first.session.caller.UID != s.caller.UID:
		return nil, api.Errorf(api.ErrDenied, "permission denied: the hold belongs to %q: run as that user", h.first.session.caller.User)
	case h.countOwners() >= maxOwners:
		return nil, api.Errorf(api.ErrLimit, "the hold already has its limit of %d owners: let one of them end", maxOwners)
	}
	o := new(owner)
	h.adopt(o, s, l)
	h.stopLingering()
	if how == local.Attach {
		l.Granted(api.Grant{Fence: h.fence, Deadline: h.currentDeadline()})
	}
	if h.revoked != nil {
		l.Revoked(h.revoked, h.deadline)
	} else if h.fixed {
		l.Extended(h.deadline)
	}
	s.touch()
	return o, nil
}

func (s *session) resume(fence ids.Stamp, how local.Joining, l local.Listener) (local.Claim, error) {
	d := s.daemon
	h := &hold{fence: fence, joinable: true}
	if how == local.ResumeShared {
		h.absent = &absentOwners{}
	}
	h.adopt(&h.first, s, l)
	d.shared[fence] = h
	claim, err := d.engine.Resume(d.now, fence, s.caller, h)
	if err != nil {
		h.forget()
		return nil, err
	}
	h.claim = claim
	return &h.first, nil
}

// detach tells the listeners that the session has ended, and frees nothing.
func (s *session) detach(err error) {
	if s.ended == nil {
		s.ended = err
		for o := s.owners; o != nil; o = o.next {
			o.listener.Detached(err)
		}
	}
}

func (s *session) Close() {
	d := s.daemon
	running := d.enter()
	if !running {
		d.mu.Lock()
	}
	s.detach(local.ErrClosed)
	s.ended = local.ErrClosed
	delete(d.sessions, s)
	if !running {
		d.mu.Unlock()
		return
	}
	// Waiters go first, or they would be granted what the holders free.
	for o := s.owners; o != nil; {
		next := o.next
		if o.hold.fence == 0 {
			o.vanish()
		}
		// That may have refused others, and so unlinked them.
		if o = next; o != nil && o.listener == nil {
			o = s.owners
		}
	}
	for s.owners != nil {
		s.owners.vanish()
	}
	d.leave()
}
