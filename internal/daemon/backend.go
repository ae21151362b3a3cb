package daemon

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/local"
)

// inProcess is the peer as the program that runs it sees it.
type inProcess struct {
	session *session
	closed  atomic.Bool
}

// Backend connects this process to the peer. Closing it stops the peer.
func (d *Daemon) Backend() local.Backend { return &inProcess{session: d.connect(local.Self(), nil)} }

func (p *inProcess) Session(context.Context) (local.Session, error) { return p.session, nil }

func (p *inProcess) Ask(ctx context.Context, q local.Query) (local.Answer, error) {
	answer, err := p.session.daemon.Ask(ctx, p.session.caller, q)
	return answer, p.explain(err)
}

func (p *inProcess) Watch(ctx context.Context, f api.Filter) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		for event, err := range p.session.daemon.Watch(ctx, p.session.caller, f) {
			if !yield(event, p.explain(err)) {
				return
			}
		}
	}
}

func (p *inProcess) explain(err error) error {
	if err != nil && p.closed.Load() {
		return local.ErrClosed
	}
	return err
}

func (p *inProcess) Close() error {
	p.closed.Store(true)
	p.session.Close()
	return p.session.daemon.Stop()
}
