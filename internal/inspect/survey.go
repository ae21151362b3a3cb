package inspect

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// surveyTimeout is how long members have to answer. One that is expelled sooner ends the wait.
const surveyTimeout = 3 * time.Second

type surveyID uint64

// Findings is what a survey learned.
type Findings struct {
	// Entries has the members' answers, and the reservations that no answer covers.
	Entries []locks.Entry
	// Unanswered lists the members that were asked and said nothing.
	Unanswered []roster.Member
}

type survey struct {
	id       surveyID
	pattern  string
	deadline clock.Instant
	entries  []locks.Entry
	awaited  []roster.Member
	expelled []roster.Member
	done     func(clock.Instant, Findings)
}

func (s *survey) due() clock.Instant {
	if len(s.awaited) == 0 {
		return 1
	}
	return s.deadline
}

func (s *survey) awaits(session ids.Session) bool {
	return slices.ContainsFunc(s.awaited, func(m roster.Member) bool { return m.Session == session })
}

func matcher(pattern string) func(string) bool {
	return func(name string) bool { return pattern == "" || glob.Match(pattern, name) }
}

// Survey asks every member about the names that match pattern, or all if it is empty.
func (in *Inspector) Survey(now clock.Instant, pattern string, done func(clock.Instant, Findings)) {
	in.survey(now, pattern, done)
}

func (in *Inspector) survey(now clock.Instant, pattern string, done func(clock.Instant, Findings)) *survey {
	in.lastSurvey++
	s := &survey{id: in.lastSurvey, pattern: pattern, deadline: now.Add(surveyTimeout), done: done}
	s.entries = in.table.Entries(now, matcher(pattern))
	s.awaited = slices.DeleteFunc(slices.Clone(in.members), func(m roster.Member) bool { return m.Session == in.session })
	in.surveys = append(in.surveys, s)
	in.sendToAll(message{kind: query, survey: s.id, text: pattern})
	return s
}

func (in *Inspector) takeAnswer(from ids.Session, m message) {
	for _, s := range in.surveys {
		if s.id == m.survey && s.awaits(from) {
			s.awaited = slices.DeleteFunc(s.awaited, func(m roster.Member) bool { return m.Session == from })
			s.entries = append(s.entries, m.entries...)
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
	var finished []*survey
	in.surveys = slices.DeleteFunc(in.surveys, func(s *survey) bool {
		if in.now >= s.due() {
			finished = append(finished, s)
		}
		return in.now >= s.due()
	})
	for _, s := range finished {
		s.done(in.now, Findings{Entries: in.withReservations(s), Unanswered: append(s.awaited, s.expelled...)})
	}
}

// withReservations adds the bookings, and the holds of machines that are away or silent.
func (in *Inspector) withReservations(s *survey) []locks.Entry {
	view := in.roster.View()
	if view == nil || len(view.Reservations) == 0 {
		return s.entries
	}
	reported := make(map[ids.Hold]bool, len(s.entries))
	for i := range s.entries {
		reported[s.entries[i].Hold] = true
	}
	entries, match, uptime := s.entries, matcher(s.pattern), in.roster.Uptime(in.now)
	for id, r := range view.Reservations {
		member, present := view.Member(r.Member)
		if reported[id] || present && !r.Booking && !s.awaits(member.Session) {
			continue
		}
		for _, e := range locks.EntriesOf(r) {
			if match(e.Name) {
				e.Age = max(0, uptime-r.Since)
				entries = append(entries, e)
			}
		}
	}
	slices.SortFunc(entries[len(s.entries):], compareEntries)
	return entries
}
