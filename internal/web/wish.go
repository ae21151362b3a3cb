package web

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/peer/peer"
)

const (
	defaultTTL  = 10 * time.Second
	longestWait = 24 * time.Hour
)

// wish is the body of a request for a hold.
type wish struct {
	Name   *string  `json:"name"`
	Any    []string `json:"any"`
	All    []string `json:"all"`
	Shared bool     `json:"shared"`
	Slots  *int     `json:"slots"`
	Note   string   `json:"note"`
	// Wait is nil to wait for as long as the connection lasts, and zero to try.
	Wait *peer.Seconds `json:"wait_seconds"`
	// TTL is nil for defaultTTL, and zero for the bare lease.
	TTL *peer.Seconds `json:"ttl_seconds"`
}

// parseWish leaves the checking of names, slots and notes to the peer.
func parseWish(body []byte) (*wish, error) {
	const example = `{"name": "printer"}`
	w := new(wish)
	if err := json.Unmarshal(body, w, json.RejectUnknownMembers(true)); err != nil {
		return nil, badJSON(body, err, example)
	}
	switch named, pool, set := w.Name != nil, w.Any != nil, w.All != nil; {
	case named && (pool || set), pool && set, !named && !pool && !set:
		return nil, invalidf(`give exactly one of "name", "any" and "all", as in %s`, example)
	case outOfRange(w.Wait, longestWait):
		return nil, invalidf(`"wait_seconds" is out of range: give 0 to %.0f, or leave it out to wait without end`, longestWait.Seconds())
	case outOfRange(w.TTL, peer.MaxTTL):
		return nil, invalidf(`"ttl_seconds" is out of range: give up to %.0f, or 0 for the bare lease`, peer.MaxTTL.Seconds())
	}
	return w, nil
}

func outOfRange(s *peer.Seconds, most time.Duration) bool {
	return s != nil && (*s < 0 || float64(*s) > most.Seconds())
}

func (w *wish) ttl() time.Duration {
	if w.TTL == nil {
		return defaultTTL
	}
	return w.TTL.Duration()
}

func (w *wish) options(program string) []peer.Option {
	// The caller is told the deadline itself, and leaves its own time for stopping.
	options := []peer.Option{peer.Program(program), peer.Note(w.Note), peer.Grace(time.Millisecond), peer.ReserveAtOnce()}
	if w.TTL == nil {
		options = append(options, peer.DefaultTTL(defaultTTL))
	} else if w.ttl() > 0 {
		options = append(options, peer.TTL(w.ttl()))
	}
	if w.Wait != nil && *w.Wait == 0 {
		options = append(options, peer.Try())
	}
	if w.Shared {
		options = append(options, peer.Shared())
	}
	if w.Slots != nil {
		options = append(options, peer.Slots(*w.Slots))
	}
	return options
}

// lock waits for the hold. Listings show program as the one that asks.
func (w *wish) lock(ctx context.Context, client *peer.Client, program string) (hold *peer.Hold, err error) {
	if w.Wait != nil && *w.Wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Wait.Duration())
		defer cancel()
	}
	var names []string
	switch options := w.options(program); {
	case w.Any != nil:
		names = w.Any
		hold, err = client.LockAny(ctx, names, options...)
	case w.All != nil:
		names = w.All
		hold, err = client.LockAll(ctx, names, options...)
	default:
		names = []string{*w.Name}
		hold, err = client.Lock(ctx, *w.Name, options...)
	}
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, peer.ErrNoQuorum) {
		err = refusef(http.StatusConflict, "busy", "%.300q is still taken after %v: wait longer, or see who has it at /v1/locks", strings.Join(names, ","), w.Wait.Duration())
	}
	return hold, err
}
