package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/peer/peer"
)

// heartbeat is how often a quiet stream is written to, so that either end notices a dead one.
const heartbeat = 10 * time.Second

// reports answers the requests that only read.
type reports struct {
	client  *peer.Client
	streams quota
}

func (p *reports) status(w http.ResponseWriter, r *http.Request) error {
	status, err := p.client.Status(r.Context())
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, status)
}

func (p *reports) locks(w http.ResponseWriter, r *http.Request) error {
	listing, err := p.client.Locks(r.Context(), r.FormValue("pattern"))
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, listing)
}

func (p *reports) leader(w http.ResponseWriter, r *http.Request) error {
	leader, err := p.client.Leader(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, leader)
}

// health needs no credential, so it leaves out the reason, which names machines.
func (p *reports) health(w http.ResponseWriter, r *http.Request) error {
	status, err := p.client.Status(r.Context())
	if err != nil {
		return err
	}
	if !status.Ready {
		return refusef(http.StatusServiceUnavailable, "no_quorum", "this peer cannot grant: /v1/status says why")
	}
	return answer(w, http.StatusOK, map[string]bool{"ready": true})
}

func (p *reports) leads(w http.ResponseWriter, r *http.Request) error {
	leads, err := p.client.Leads(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	if !leads {
		return refusef(http.StatusServiceUnavailable, "not_leader", "this machine does not lead %q: ask another", r.PathValue("name"))
	}
	return answer(w, http.StatusOK, map[string]bool{"leader": true})
}

func readFilter(r *http.Request) (filter peer.Filter, err error) {
	if text := r.FormValue("messages"); text != "" {
		if filter.Messages, err = strconv.ParseBool(text); err != nil {
			return filter, invalidf("messages cannot be %.64q: give true or false", text)
		}
	}
	filter.Pattern = r.FormValue("pattern")
	return filter, peer.CheckPattern(filter.Pattern)
}

// events streams a watch as server-sent events.
func (p *reports) events(w http.ResponseWriter, r *http.Request) error {
	filter, err := readFilter(r)
	if err != nil {
		return err
	}
	if err := p.streams.enter(); err != nil {
		return err
	}
	defer p.streams.leave()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Method == http.MethodHead {
		return nil
	}

	frames, ticker := p.watch(ctx, filter), time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		frame, open := []byte(":\n\n"), true
		select {
		case frame, open = <-frames:
		case <-ticker.C:
		}
		allowWrite(w)
		if _, err := w.Write(frame); err != nil || !open {
			return nil
		}
		if len(frames) == 0 && http.NewResponseController(w).Flush() != nil {
			return nil
		}
	}
}

// watch yields frames until ctx or the watch ends. The last says why.
func (p *reports) watch(ctx context.Context, filter peer.Filter) <-chan []byte {
	const batch = 16
	frames := make(chan []byte, batch)
	go func() {
		defer close(frames)
		for event, err := range p.client.Watch(ctx, filter) {
			var data []byte
			if err == nil {
				data, err = json.Marshal(event)
			}
			format := "data: %s\n\n"
			if err != nil {
				format = "event: end\n" + format
				data, _ = json.Marshal(asRefusal(err)) // it always encodes
			}
			select {
			case frames <- fmt.Appendf(nil, format, data):
			case <-ctx.Done():
				return
			}
		}
	}()
	return frames
}
