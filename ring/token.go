package ring

import (
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// fetch sees to it that the token visits this member, or that its try is denied.
func (r *Ring) fetch(s *station) {
	if !r.open {
		r.earlyNames = append(r.earlyNames, s.name)
		return
	}
	if s.trying() && (s.inside || s.holds.Block(s.want.Mode)) {
		r.deny(s)
	}
	switch {
	case s.inside: // the token leaves on release, and comes back
	case s.here:
		r.visit(s)
	default:
		// A probe alone is not enough for the rest: it stops when its try is denied.
		needed := s.wanted && !s.want.Try || s.ended > 0 || s.marked
		if needed && !s.due {
			s.due = true
			r.host.Send(s.home, mutex.Message{Kind: mutex.KindWant, Name: s.name})
		}
		if s.trying() {
			r.startProbe(s)
		}
	}
}

func (r *Ring) receiveWant(name string) {
	if r.home(name) != r.group.Self {
		return
	}
	s := r.station(name)
	s.token.Again = true
	if s.parked() {
		r.pass(s)
	}
}

func (r *Ring) receiveToken(m mutex.Message) {
	s := r.stations[m.Name]
	if s == nil {
		if r.home(m.Name) != r.group.Self {
			r.host.Send(r.successor, m)
		}
		return
	}
	if s.here {
		return
	}
	called := s.token.Again
	s.token, s.here, s.due = m.Token, true, false
	s.token.Again = s.token.Again || called
	r.visit(s)
	r.forgetIfIdle(s)
}

// visit brings the token up to date, lets at most one request in, and moves the token on.
func (r *Ring) visit(s *station) {
	token := &s.token
	if s.ended > 0 {
		token.Holds.Remove(s.ended)
		s.ended = 0
		if token.Holds.Count == 0 && token.Next != 0 {
			token.Again = true
		}
	}
	wasNext := s.marked
	if wasNext {
		token.Next, token.NextMode, s.marked = 0, 0, false
	}
	if s.wanted {
		r.offer(s)
	}
	if wasNext && !s.marked {
		token.Again = true // for those whom the mark turned away
	}
	if !s.inside {
		r.pass(s)
	}
	if s.trying() {
		r.startProbe(s)
	}
}

// offer lets the wanted request in if the token allows it.
func (r *Ring) offer(s *station) {
	switch {
	case admits(&s.token, s.want.Mode):
		r.enter(s)
	case !s.want.Try:
		if s.token.Next == 0 {
			s.token.Next, s.token.NextMode, s.marked = r.group.Self, s.want.Mode, true
		}
	case s.turnedAway || r.alone():
		r.deny(s)
	default:
		// The token may count holds that have ended. After one more lap it does not.
		s.turnedAway = true
	}
}

func admits(token *mutex.Token, mode ids.Mode) bool {
	return !token.Holds.Block(mode) && (token.Next == 0 || !token.NextMode.Conflicts(mode))
}

func (r *Ring) enter(s *station) {
	if s.want.Mode == ids.Exclusive {
		s.inside = true
	} else {
		s.holds.Add(s.want.Mode)
		s.token.Holds.Add(s.want.Mode)
	}
	// One more lap saves a busy member a WANT for each entry. The home needs none.
	if !r.isHome(s) {
		s.token.Again = true
	}
	s.wanted = false
	r.host.Granted(s.name, s.want.Ticket)
}

func (r *Ring) deny(s *station) {
	s.wanted = false
	r.host.Denied(s.name, s.want.Ticket)
}

// pass sends the token to the successor, unless it parks here.
func (r *Ring) pass(s *station) {
	again := s.token.Again
	if r.isHome(s) {
		s.token.Again = false
		if !again || r.alone() {
			return
		}
	}
	r.host.Send(r.successor, mutex.Message{Kind: mutex.KindToken, Name: s.name, Token: s.token})
	s.token, s.here, s.due = mutex.Token{}, false, again
}

func (r *Ring) startProbe(s *station) {
	r.probe(mutex.Message{Kind: mutex.KindProbe, Name: s.name, Ticket: s.want.Ticket, Origin: r.group.Self})
}

// probe takes a try's probe one step round the ring. Channels keep order, so
// it cannot overtake the token: either it finds the token with a holder, or
// the token reaches the try first.
func (r *Ring) probe(m mutex.Message) {
	s := r.stations[m.Name]
	if s != nil && s.inside {
		r.host.Send(m.Origin, mutex.Message{Kind: mutex.KindDeny, Name: m.Name, Ticket: m.Ticket})
		return
	}
	if s == nil || s.parked() {
		r.receiveWant(m.Name)
	}
	if r.successor != m.Origin {
		r.host.Send(r.successor, m)
	}
}

func (s *station) trying() bool { return s.wanted && s.want.Try }
