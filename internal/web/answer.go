package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/peer/peer"
)

// handler either answers, or returns the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		refused := asRefusal(err)
		_ = answer(w, refused.status, refused) // it always encodes
	}
}

// refusal is the body of every error. Its shape is the one that FleetLock prescribes.
type refusal struct {
	status int
	Kind   string `json:"kind"`
	Value  string `json:"value"`
}

func (r *refusal) Error() string { return r.Value }

func refusef(status int, kind, format string, args ...any) error {
	return &refusal{status, kind, fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) error {
	return refusef(http.StatusBadRequest, "invalid", format, args...)
}

func asRefusal(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	for _, class := range []struct {
		err    error
		status int
		kind   string
	}{
		{peer.ErrInvalid, http.StatusBadRequest, "invalid"},
		{peer.ErrNoLeader, http.StatusNotFound, "no_leader"},
		{peer.ErrBusy, http.StatusConflict, "busy"},
		{peer.ErrSlotsDiffer, http.StatusConflict, "slots_differ"},
		{peer.ErrLost, http.StatusGone, "lost"},
		{peer.ErrLimit, http.StatusTooManyRequests, "limit"},
		{peer.ErrNoQuorum, http.StatusServiceUnavailable, "no_quorum"},
	} {
		if errors.Is(err, class.err) {
			return &refusal{class.status, class.kind, err.Error()}
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &refusal{http.StatusServiceUnavailable, "timeout", "the cluster did not answer in time: try again"}
	case errors.Is(err, context.Canceled), errors.Is(err, peer.ErrClosed), errors.Is(err, peer.ErrNoPeer):
		return &refusal{http.StatusServiceUnavailable, "stopping", "this peer is stopping: try again, or ask another peer"}
	}
	return &refusal{http.StatusInternalServerError, "failed", err.Error()}
}

// answer sends value as JSON. A caller that has gone is not an error.
func answer[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	allowWrite(w)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
	return nil
}

// allowWrite starts the time for writing afresh, since a wait may have used it up.
func allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTime)) // if this fails, so does the write
}

// unrouted is the pattern that gets what no other does.
const unrouted = "/"

// noRoute answers in JSON where mux would answer in plain text.
func noRoute(mux *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != unrouted {
				w.Header().Set("Allow", method)
				return refusef(http.StatusMethodNotAllowed, "wrong_method", "%.64q does not take %.16s: use %s", r.URL.Path, r.Method, method)
			}
		}
		return errNoPath(r)
	}
}

func errNoPath(r *http.Request) error {
	return refusef(http.StatusNotFound, "not_found", "there is nothing at %.64q: docs/http.md lists the paths", r.URL.Path)
}
