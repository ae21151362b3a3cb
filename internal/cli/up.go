package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// readinessEvery is how often up checks whether it has news for its log.
const readinessEvery = time.Second

func upCommand() *cli.Command {
	return &cli.Command{
		Name:      "up",
		Usage:     "run this machine's peer, in the foreground",
		UsageText: "peer up --key-file FILE [--expect N] [flags]",
		Description: `Finds the other machines that have the key, and serves the commands run on this one.
SIGTERM or Ctrl-C hands over and exits 0. The key may also come in PEER_KEY.

Examples:
  peer up --key-file cluster.key --expect 3    # on each of the first three machines
  peer up --key-file cluster.key               # on any that comes later
  peer up --key-file cluster.key --expect 1    # a cluster of one
  peer up --key-file cluster.key --no-multicast --join 10.0.0.5
  peer up --key-file cluster.key --http 7480   # a dashboard at http://localhost:7480`,
		Flags: append(fromEnvironment(
			&cli.StringFlag{Name: "settings", TakesFile: true, Usage: "read PEER_FLAG=VALUE lines from `FILE`; flags and the environment win"},
			&cli.StringFlag{Name: "key-file", TakesFile: true, Usage: "read the cluster key from `FILE`"},
			numberFlag("expect", "found a cluster once `N` new machines meet; without it, only join one", 1, peer.MaxMembers),
			&cli.StringFlag{Name: "name", Usage: "call this machine `NAME`", DefaultText: "its host name"},
			rankFlag("this machine's rank `N`: the highest leads (default: 0)"),
			&cli.StringFlag{Name: "data-dir", TakesFile: true, Usage: "keep this machine's identity and vote in `DIR`"},
			&cli.StringFlag{Name: "socket", TakesFile: true, Usage: "serve local commands at `PATH`"},
			&cli.StringFlag{Name: "socket-group", Usage: "also let the users in `GROUP` use the socket"},
			&cli.StringFlag{Name: "interface", Usage: "use only the interface with this `NAME|CIDR`"},
			numberFlag[uint16]("port", fmt.Sprintf("talk to other peers on port `N` (default: %d, or any if that is taken)", peer.DefaultPort), 1, math.MaxUint16),
			&cli.StringSliceFlag{Name: "join", Usage: "also look for a peer at `HOST[:PORT]`; may be repeated"},
			&cli.BoolFlag{Name: "no-multicast", Usage: "find peers through --join alone"},
			durationFlag("lease", "have the others wait `D` for this machine if it falls silent (default: "+peer.DefaultLease.String()+")"),
			parsedFlag("log-level", "log from `LEVEL` up: debug, info, warn or error (default: info)", parseLogLevel),
		), httpFlags()...),
		Action: runUp,
	}
}

// fromEnvironment lets each flag also be read from PEER_<FLAG>.
func fromEnvironment(flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		variable := cli.EnvVars("PEER_" + strings.ToUpper(strings.ReplaceAll(flag.Names()[0], "-", "_")))
		switch f := flag.(type) {
		case *cli.StringFlag:
			f.Sources = variable
		case *cli.StringSliceFlag:
			f.Sources = variable
		case *cli.BoolFlag:
			f.Sources = variable
		case *cli.GenericFlag:
			f.Sources = variable
		}
	}
	return flags
}

func parseLogLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("give debug, info, warn or error")
	}
	return level, nil
}

func runUp(ctx context.Context, c *cli.Command) error {
	config, err := upConfig(c)
	if err != nil {
		return err
	}
	server, err := listenHTTP(c, &config)
	if err != nil {
		return err
	}
	// One mutex guards the engine, so further threads would only be woken for nothing.
	// But a write to disk can keep the only one for 20 ms, which a short lease cannot spare.
	if os.Getenv("GOMAXPROCS") == "" && cmp.Or(config.Lease, peer.DefaultLease) >= 500*time.Millisecond {
		runtime.GOMAXPROCS(1)
	}
	// A log reader that goes away must not take the peer with it.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := untilStopped(ctx)
	defer stop()

	client, err := peer.Open(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return exitWith(exitUsage, err)
	}
	// Ready means that the socket answers. To wait for a quorum would hang the first machine's start.
	if _, err := systemd.SdNotify(true, systemd.SdNotifyReady); err != nil {
		config.Logger.Warn("cannot tell systemd that the peer has started", "error", err)
	}
	if server != nil {
		server.Serve(client)
		defer server.Close() // last, so that callers can release while the peer stops
	}
	go logReadiness(ctx, client, config.Logger)
	select {
	case <-ctx.Done():
		stop() // so that a second signal does not wait for the handover
		return client.Shutdown()
	case <-client.Done():
		if err := client.Err(); !errors.Is(err, peer.ErrLeft) {
			client.Close()
			return exitWith(exitFailure, err)
		}
		return client.Close()
	}
}

// logReadiness says when the peer can grant, and why if it cannot for two checks
// in a row. It polls, since a watch would have every member report every grant.
func logReadiness(ctx context.Context, client *peer.Client, log *slog.Logger) {
	var last peer.Status
	told, stallLevel := "nothing yet", slog.LevelInfo // waiting for the others at the start is normal
	for sleep(ctx, readinessEvery) == nil {
		status, err := client.Status(ctx)
		switch {
		case err != nil:
			return
		case status.Reason == told:
		case status.Ready:
			log.Info("ready", "name", status.Name, "members", len(status.Members))
			told, stallLevel = status.Reason, slog.LevelWarn
		case status.Reason == last.Reason:
			log.Log(ctx, stallLevel, "not ready", "reason", status.Reason)
			told = status.Reason
		}
		last = status
	}
}

// untilStopped returns a context that ends when the process is asked to stop.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, signals...)
}

func upConfig(c *cli.Command) (peer.Config, error) {
	if c.Args().Present() {
		// It is not quoted back, since it may well be the key.
		return peer.Config{}, usageErrorf("up takes only flags: the usage is '%s'", synopsis(c))
	}
	if err := applySettings(c, c.String("settings")); err != nil {
		return peer.Config{}, err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: valueOf[slog.Level](c, "log-level")}))
	key, err := loadKey(c.String("key-file"), log)
	return peer.Config{
		Key:         key,
		Expect:      valueOf[int](c, "expect"),
		Name:        c.String("name"),
		Rank:        valueOf[peer.Rank](c, "rank"),
		DataDir:     c.String("data-dir"),
		Socket:      cmp.Or(c.String("socket"), peer.DefaultSocket()),
		SocketGroup: c.String("socket-group"),
		Interface:   c.String("interface"),
		Port:        valueOf[uint16](c, "port"),
		// PEER_JOIN may be empty, or have spaces between its addresses.
		Join:        strings.Fields(strings.Join(c.StringSlice("join"), " ")),
		NoMulticast: c.Bool("no-multicast"),
		Lease:       valueOf[time.Duration](c, "lease"),
		Logger:      log,
	}, err
}
