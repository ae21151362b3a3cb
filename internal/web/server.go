// Package web serves a peer over HTTP: the dashboard, the JSON API, locks for
// other languages, FleetLock and metrics. docs/http.md is its manual.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/peer/peer"
)

// Limits. Waiters, streams and FleetLock together leave connections free for renewals.
const (
	maxConnections = 1024
	maxWaiters     = 512
	maxStreams     = 64
	maxHolds       = 16384
	maxHeaders     = 16 << 10
	maxBody        = 128 << 10 // the longest list of the longest names fits

	readTime  = 5 * time.Second
	writeTime = 15 * time.Second
	idleTime  = time.Minute
	// closeTime is how long answers that are on their way get when the server stops.
	closeTime = time.Second
)

// Config describes a server.
type Config struct {
	// Address is HOST:PORT, as ParseAddress returns it.
	Address string
	// Token is the credential. Without one, whatever needs it is refused.
	Token Token
	// Hosts are the names by which the server may be called, besides its
	// addresses, localhost and this machine's host name.
	Hosts []string
	// FleetLock gives the slots of each reboot group. If it is empty, FleetLock is off.
	FleetLock Groups
	Log       *slog.Logger
}

// Server is one peer's HTTP interface.
type Server struct {
	config   Config
	listener net.Listener
	metrics  *metrics
	http     *http.Server
	stop     context.CancelFunc // ends every request's context
	workers  sync.WaitGroup
}

// Listen takes the address, so that a mistake in it shows before a peer has
// joined its cluster. Nothing is answered until Serve.
func Listen(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return nil, err
	}
	return &Server{config: config, listener: listener, metrics: newMetrics()}, nil
}

// Address is where the server listens.
func (s *Server) Address() netip.AddrPort { return s.listener.Addr().(*net.TCPAddr).AddrPort() }

// Meter is for peer.Config, and feeds the wait and hold times in /metrics.
func (s *Server) Meter() peer.Meter { return s.metrics }

// Serve answers in the background, through client. Callers are promised their
// holds for some time, so end the client with Shutdown, never with Close.
func (s *Server) Serve(client *peer.Client) {
	ctx, stop := context.WithCancel(context.Background())
	history := newRecorder(client.Watch)
	s.stop, s.http = stop, &http.Server{
		Handler:     s.routes(client, history),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: readTime, WriteTimeout: writeTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeaders,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
	}
	s.workers.Go(func() { history.run(ctx) })
	s.workers.Go(func() {
		if err := s.http.Serve(netutil.LimitListener(s.listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			s.config.Log.Error("HTTP has stopped: restart the peer", "error", err)
		}
	})
	s.config.Log.Info("serving HTTP", "url", "http://"+s.Address().String())
	if !s.onLoopback() && s.config.Token == (Token{}) {
		s.config.Log.Warn("HTTP is open to the network but has no token, so the dashboard, the API and the metrics are refused: give --http-token-file")
	}
}

func (s *Server) onLoopback() bool { return s.Address().Addr().IsLoopback() }

func (s *Server) routes(client *peer.Client, history *recorder) http.Handler {
	g := newGuard(s.config.Token, s.config.Hosts)
	anyone := func(h handler) handler { return h }
	readers := g.authorized
	if s.onLoopback() {
		readers = anyone
	}
	report := &reports{client: client, streams: newQuota("event streams", maxStreams)}
	hold := newHolds(client)
	fleet := &fleetLock{client: client, groups: s.config.FleetLock, requests: newQuota("FleetLock requests", maxFleetRequests)}

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", anyone(servePage))
	mux.Handle("GET /page/{file}", anyone(servePage))
	mux.Handle("GET /healthz", anyone(report.health))
	mux.Handle("GET /healthz/leader/{name...}", anyone(report.leads))
	mux.Handle("POST /v1/pre-reboot", anyone(fleet.handle(fleet.lock)))
	mux.Handle("POST /v1/steady-state", anyone(fleet.handle(fleet.unlock)))

	mux.Handle("GET /v1/status", readers(report.status))
	mux.Handle("GET /v1/locks", readers(report.locks))
	mux.Handle("GET /v1/leader/{name...}", readers(report.leader))
	mux.Handle("GET /v1/events", readers(report.events))
	mux.Handle("GET /v1/timeline", readers(history.serve))
	mux.Handle("GET /metrics", readers(s.metrics.handler(client)))

	mux.Handle("POST /v1/holds", g.authorized(hold.take))
	mux.Handle("POST /v1/holds/{id}/renew", g.authorized(hold.renew))
	mux.Handle("DELETE /v1/holds/{id}", g.authorized(hold.release))

	mux.Handle(unrouted, noRoute(mux))
	return g.screen(mux)
}

// Close stops answering and sends waiters away. It releases no hold.
func (s *Server) Close() {
	if s.http == nil {
		s.listener.Close()
		return
	}
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	s.workers.Wait()
}
