// Package ring is mutual exclusion by token ring. The members stand in a ring
// in order of id, and each name has its own token. A token rests at its name's
// home member until someone wants it, so an idle ring sends nothing.
package ring

import (
	"hash/fnv"
	"slices"

	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// Ring is one member's part in the token ring, for all names. It implements mutex.Algorithm.
type Ring struct {
	group     mutex.Group
	successor ids.Member
	host      mutex.Host

	open          bool
	earlyNames    []string        // names that needed their token before Open
	earlyMessages []mutex.Message // messages that came before Open

	// stations lacks a name if this member has nothing to do with it. At the
	// name's home, that means its token is parked there and carries nothing.
	stations map[string]*station
	spare    freelist.List[station]
}

// station is what a member knows about one name.
type station struct {
	name string
	home ids.Member

	// token is valid while here. While it is away, the home notes calls in token.Again.
	token mutex.Token
	here  bool
	// inside is set while an exclusive hold keeps the token here.
	inside bool
	// due is set if the token is sure to come without a further WANT.
	due bool

	// holds are those that the token counts. It still counts ended ones as
	// well, until its next visit.
	holds mutex.Holds
	ended uint32
	// marked is set while the token names this member as next.
	marked bool

	want   mutex.Request
	wanted bool
	// turnedAway is set once the token has been no use to the wanted try.
	turnedAway bool
}

// New returns this member's part in the token ring.
func New(group mutex.Group, host mutex.Host) *Ring {
	position := slices.Index(group.Members, group.Self)
	return &Ring{
		group:     group,
		successor: group.Members[(position+1)%len(group.Members)],
		host:      host,
		stations:  map[string]*station{},
	}
}

// Resume implements mutex.Algorithm. The report goes to the name's home by way
// of the coordinator, so that it arrives before the view opens.
func (r *Ring) Resume(hold mutex.Request) {
	r.station(hold.Name).holds.Add(hold.Mode)
	m := mutex.Message{Kind: mutex.KindResume, Name: hold.Name, Ticket: hold.Ticket, Mode: hold.Mode}
	if r.group.Self == r.group.Coordinator || r.group.Self == r.home(hold.Name) {
		r.receiveResume(m)
		return
	}
	r.host.Send(r.group.Coordinator, m)
}

// Open implements mutex.Algorithm.
func (r *Ring) Open() {
	r.open = true
	slices.Sort(r.earlyNames)
	for _, name := range slices.Compact(r.earlyNames) {
		if s := r.stations[name]; s != nil {
			r.fetch(s)
			r.forgetIfIdle(s)
		}
	}
	for _, m := range r.earlyMessages {
		r.handle(m)
	}
	r.earlyNames, r.earlyMessages = nil, nil
}

// Acquire implements mutex.Algorithm.
func (r *Ring) Acquire(want mutex.Request) {
	s := r.station(want.Name)
	s.want, s.wanted, s.turnedAway = want, true, false
	r.fetch(s)
	r.forgetIfIdle(s)
}

// Cancel implements mutex.Algorithm.
func (r *Ring) Cancel(want mutex.Request) {
	s := r.stations[want.Name]
	if s == nil || !s.awaits(want.Ticket) {
		return
	}
	s.wanted = false
	if s.marked {
		r.fetch(s)
	}
	r.forgetIfIdle(s)
}

// Release implements mutex.Algorithm.
func (r *Ring) Release(hold mutex.Request) {
	s := r.stations[hold.Name]
	if s == nil {
		return
	}
	if s.inside {
		s.inside = false
		r.pass(s)
		if s.parked() && s.wanted {
			r.visit(s) // nobody else has called, so the lap is left out
		}
	} else if s.holds.Count > 0 {
		s.holds.Remove(1)
		s.ended++
		if s.holds.Count == 0 {
			r.fetch(s)
		}
	}
	r.forgetIfIdle(s)
}

// Receive implements mutex.Algorithm.
func (r *Ring) Receive(from ids.Member, m mutex.Message) {
	switch {
	case !r.group.Has(from):
	case m.Kind == mutex.KindResume:
		r.receiveResume(m)
	case !r.open:
		r.earlyMessages = append(r.earlyMessages, m)
	default:
		r.handle(m)
	}
}

func (r *Ring) handle(m mutex.Message) {
	switch m.Kind {
	case mutex.KindToken:
		r.receiveToken(m)
	case mutex.KindWant:
		r.receiveWant(m.Name)
	case mutex.KindProbe:
		if m.Origin != r.group.Self && r.group.Has(m.Origin) {
			r.probe(m)
		}
	case mutex.KindDeny:
		if s := r.stations[m.Name]; s != nil && s.awaits(m.Ticket) && s.want.Try {
			r.deny(s)
			r.forgetIfIdle(s)
		}
	default:
	}
}

func (r *Ring) receiveResume(m mutex.Message) {
	if home := r.home(m.Name); home == r.group.Self {
		r.station(m.Name).token.Holds.Add(m.Mode)
	} else if r.group.Self == r.group.Coordinator {
		r.host.Send(home, m)
	}
}

// home is the member that mints a name's token, and where it parks.
func (r *Ring) home(name string) ids.Member {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // a hash never fails
	return r.group.Members[hash.Sum64()%uint64(len(r.group.Members))]
}

func (r *Ring) isHome(s *station) bool { return s.home == r.group.Self }

func (r *Ring) alone() bool { return r.successor == r.group.Self }

// station returns the state of a name. At its home, making that mints the token.
func (r *Ring) station(name string) *station {
	s := r.stations[name]
	if s == nil {
		s = r.spare.Get()
		*s = station{name: name, home: r.home(name)}
		s.here = r.isHome(s)
		r.stations[name] = s
	}
	return s
}

func (r *Ring) forgetIfIdle(s *station) {
	if s.wanted || s.inside || s.due || s.marked || s.holds.Count > 0 || s.ended > 0 {
		return
	}
	// A home that forgot a token in use would mint a second.
	if r.isHome(s) && (!s.here || s.token != mutex.Token{}) {
		return
	}
	delete(r.stations, s.name)
	r.spare.Put(s)
}

func (s *station) parked() bool { return s.here && !s.inside }

func (s *station) awaits(t mutex.Ticket) bool { return s.wanted && s.want.Ticket == t }
