package inspect

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// surveyTimeout is how long members have to answer. One that is expelled sooner ends the wait.
const surveyTimeout = 3 * time.Second

type surveyID uint64

type survey struct {
	id       surveyID // zero until it starts
	pattern  string
	deadline clock.Instant
	parts    [][]locks.Entry
	awaited  []roster.Member
	expelled []roster.Member
	done     func(clock.Instant, *Findings)
}

func (s *survey) due() clock.Instant {
	if len(s.awaited) == 0 {
		return 1
	}
	return s.deadline
}

func (s *survey) awaits(session ids.Session) bool {
	return s.id == 0 || slices.ContainsFunc(s.awaited, func(m roster.Member) bool { return m.Session == session })
}

func matcher(pattern string) func(string) bool {
	return func(name string) bool { return pattern == "" || glob.Match(pattern, name) }
}

// Survey asks every member about the names that match pattern, or all if it is empty.
func (in *Inspector) Survey(now clock.Instant, pattern string, done func(clock.Instant, *Findings)) {
	in.survey(now, pattern, done)
}

func (in *Inspector) survey(now clock.Instant, pattern string, done func(clock.Instant, *Findings)) *survey {
	s := &survey{pattern: pattern, done: done}
	in.queued = append(in.queued, s)
	in.scanInTurn(now)
	return s
}

func (in *Inspector) start(now clock.Instant, s *survey) {
	in.lastSurvey++
	s.id, s.deadline = in.lastSurvey, now.Add(surveyTimeout)
	s.parts = append(s.parts, in.scan(now, s.pattern))
	s.awaited = slices.DeleteFunc(slices.Clone(in.members), func(m roster.Member) bool { return m.Session == in.session })
	in.surveys = append(in.surveys, s)
	in.sendToAll(message{kind: query, survey: s.id, text: s.pattern})
}

// abandon drops a survey, which may be nil or over.
func (in *Inspector) abandon(s *survey) {
	is := func(other *survey) bool { return other == s }
	in.queued, in.surveys = slices.DeleteFunc(in.queued, is), slices.DeleteFunc(in.surveys, is)
}

func (in *Inspector) takeAnswer(from ids.Session, m message) {
	for _, s := range in.surveys {
		if s.id == m.survey && s.awaits(from) {
			s.awaited = slices.DeleteFunc(s.awaited, func(m roster.Member) bool { return m.Session == from })
			s.parts = append(s.parts, m.entries)
		}
	}
}

func (in *Inspector) stopAwaitingExpelled(view *roster.View) {
	for _, s := range in.surveys {
		s.awaited = slices.DeleteFunc(s.awaited, func(m roster.Member) bool {
			_, present := view.Member(m.ID)
			if !present {
				s.expelled = append(s.expelled, m)
			}
			return !present
		})
	}
}

func (in *Inspector) finishSurveys() {
	for len(in.surveys) > 0 && in.now >= in.shows.next() {
		i := slices.IndexFunc(in.surveys, func(s *survey) bool { return in.now >= s.due() })
		if i < 0 {
			return
		}
		s := in.surveys[i]
		in.surveys = slices.Delete(in.surveys, i, i+1)
		found := &Findings{Unanswered: append(s.awaited, s.expelled...), parts: s.parts, members: slices.Clone(in.members)}
		if view := in.roster.View(); view != nil {
			found.policies = slices.Clone(view.Policies)
			in.addReservations(found, s, view)
		}
		in.shows.spend(in.now, time.Duration(found.size())*costToShow)
		s.done(in.now, found)
	}
}

// addReservations adds the bookings, the holds of machines that are away or
// silent, and the time that each has left.
func (in *Inspector) addReservations(found *Findings, s *survey, view *roster.View) {
	if len(view.Reservations) == 0 {
		return
	}
	in.shows.spend(in.now, time.Duration(len(view.Reservations))*costToMatch)
	found.left = map[ids.Hold]*api.Seconds{}
	for _, part := range found.parts {
		for i := range part {
			if id := part[i].Hold; view.Reservations[id] != nil {
				found.left[id] = in.timeLeft(id)
			}
		}
	}
	var entries []locks.Entry
	match, uptime := matcher(s.pattern), in.roster.Uptime(in.now)
	for id, r := range view.Reservations {
		member, present := view.Member(r.Member)
		if _, reported := found.left[id]; reported || present && !r.Booking && !s.awaits(member.Session) {
			continue
		}
		for _, e := range locks.EntriesOf(r) {
			if match(e.Name) {
				e.Age = max(0, uptime-r.Since)
				entries = append(entries, e)
				found.left[id] = in.timeLeft(id)
			}
		}
	}
	found.parts = append(found.parts, entries)
}
