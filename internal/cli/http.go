package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/web"
)

// httpFlags are the flags of up that listenHTTP reads.
func httpFlags() []cli.Flag {
	return fromEnvironment(
		parsedFlag("http", "serve the dashboard, metrics and the JSON API at `[HOST:]PORT`; a bare port means loopback", web.ParseAddress),
		&cli.StringFlag{Name: "http-token-file", TakesFile: true, Usage: "read from `FILE` the token that HTTP callers need to lock, and off loopback to read"},
		&cli.StringSliceFlag{Name: "http-host", Usage: "also answer HTTP requests for the host `NAME`; may be repeated"},
		&cli.BoolFlag{Name: "fleetlock", Usage: "serve Zincati's reboot lock at --http, with no token"},
		parsedFlag("fleetlock-groups", "let so many machines of each group reboot at once: `GROUP=N,...` (default: default=1)", web.ParseGroups),
	)
}

// listenHTTP returns nil if HTTP is off. Otherwise it has the peer feed the server's metrics.
func listenHTTP(c *cli.Command, config *peer.Config) (*web.Server, error) {
	settings := web.Config{
		Address:   valueOf[string](c, "http"),
		Hosts:     strings.Fields(strings.Join(c.StringSlice("http-host"), " ")),
		FleetLock: valueOf[web.Groups](c, "fleetlock-groups"),
		Log:       config.Logger,
	}
	tokenFile, fleetLock := c.String("http-token-file"), c.Bool("fleetlock")
	switch {
	case settings.FleetLock != nil && !fleetLock:
		return nil, usageErrorf("--fleetlock-groups does nothing without --fleetlock: add that, or drop it")
	case settings.Address == "" && (tokenFile != "" || len(settings.Hosts) > 0 || fleetLock):
		return nil, usageErrorf("--http-token-file, --http-host and --fleetlock do nothing without --http: add --http PORT, or drop them")
	case settings.Address == "":
		return nil, nil
	case fleetLock && settings.FleetLock == nil:
		settings.FleetLock = web.Groups{"default": 1}
	}
	if tokenFile != "" {
		var err error
		if settings.Token, err = loadToken(tokenFile, config.Key, config.Logger); err != nil {
			return nil, usageErrorf("--http-token-file: %w", err)
		}
	}
	server, err := web.Listen(settings)
	if err != nil {
		return nil, usageErrorf("cannot serve HTTP (%w): give --http a free port, on an address of this machine", err)
	}
	config.Meter = server.Meter()
	return server, nil
}

// loadToken never quotes path back, since it may well be the token.
func loadToken(path string, clusterKey peer.Key, log *slog.Logger) (web.Token, error) {
	text, mode, err := readSmallFile(path)
	if err != nil {
		return web.Token{}, fmt.Errorf("cannot read it (%w): give the path of a file made with 'peer keygen'", errors.Unwrap(err))
	}
	if key, err := peer.ParseKey(text); err == nil && key == clusterKey {
		return web.Token{}, errors.New("this is the cluster key, which must never be sent over HTTP: make another with 'peer keygen'")
	}
	if mode.IsRegular() && mode.Perm()&0o004 != 0 {
		log.Warn("every user of this machine can read the token file, and so take locks: run chmod 600 on it", "file", path)
	}
	return web.ParseToken(text)
}
