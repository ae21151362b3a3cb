package cli

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/doctor"
	"github.com/peer/peer/wire"
)

const (
	// listenFor spans two of a peer's beacons, and the time that a new peer takes to notice a fault.
	listenFor = 5 * time.Second
	// decideWithin is longer than a small cluster takes to find that multicast is silent.
	decideWithin = 15 * time.Second
	// recheckEvery is how often a peer that has yet to find out is asked again.
	recheckEvery = 200 * time.Millisecond

	// The files of the packaged service.
	serviceSettings = "/etc/peer/peer.conf"
	serviceKey      = "/etc/peer/cluster.key"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Usage:     "find what is wrong with the network or the cluster, and say what to do",
		UsageText: "peer doctor [flags]",
		Description: `Checks the quorum, the voters, interfaces, multicast, ports, relays, and neighbours
with another key or version. Exits 0 if it finds no problem, and 1 if it does.
If no peer runs here, it checks the settings and the key, and listens for neighbours.

Examples:
  peer doctor
  peer doctor --key-file cluster.key    # before the first start: is the cluster in earshot?
  peer doctor --json | jq .can_lose`,
		Flags: append(fromEnvironment(
			&cli.StringFlag{Name: "settings", TakesFile: true, Usage: "with no peer, check the settings in `FILE`", DefaultText: serviceSettings},
			&cli.StringFlag{Name: "key-file", TakesFile: true, Usage: "with no peer, compare the neighbours' key with `FILE`", DefaultText: serviceKey},
			&cli.StringFlag{Name: "interface", Usage: "with no peer, listen only on `NAME|CIDR`"},
			&cli.BoolFlag{Name: "no-multicast", Usage: "do not listen for neighbours"},
		), jsonFlag(), socketFlag()),
		Action: runDoctor,
	}
}

func runDoctor(ctx context.Context, c *cli.Command) error {
	if _, err := operands(c); err != nil {
		return err
	}
	report, err := examinePeer(ctx, c)
	if errors.Is(err, peer.ErrInvalid) {
		return err
	}
	if err != nil {
		report = examineAbsence(ctx, c, err)
	}
	if err := printResult(c, report, doctorText); err != nil || report.Healthy {
		return err
	}
	return exitWith(exitNo, nil)
}

func examinePeer(ctx context.Context, c *cli.Command) (*doctor.Report, error) {
	var d peer.Diagnostics
	refresh := func() error {
		return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) (err error) {
			d, err = client.Diagnostics(ctx)
			return err
		})
	}
	giveUp := time.Now().Add(decideWithin)
	err := refresh()
	var heard []discovery.Overheard
	if err == nil && doctor.ShouldListen(&d) && !c.Bool("no-multicast") {
		// The peer has its own word on interfaces that cannot be listed.
		heard, _ = overhear(ctx, c, "", peer.NewKey())
		err = refresh()
	}
	for err == nil && doctor.Undecided(&d) && time.Now().Before(giveUp) {
		time.Sleep(recheckEvery)
		err = refresh()
	}
	if err != nil {
		return nil, err
	}
	return doctor.Examine(&d, heard), nil
}

func examineAbsence(ctx context.Context, c *cli.Command, cause error) *doctor.Report {
	a := doctor.Absence{Cause: cause}
	settings := c.String("settings")
	if _, err := os.Stat(serviceSettings); err == nil && settings == "" && statusOf(cause) == exitUnavailable {
		a.Service, settings = true, serviceSettings
	}
	a.SettingsError = applySettings(c, settings)
	keyFile := c.String("key-file")
	if keyFile == "" && a.Service && os.Getenv("PEER_KEY") == "" {
		keyFile = serviceKey
	}
	key := peer.NewKey() // nobody's, so that every neighbour is merely heard
	if keyFile != "" || os.Getenv("PEER_KEY") != "" {
		switch loaded, err := loadKey(keyFile, slog.New(slog.DiscardHandler)); {
		case err == nil:
			key, a.HaveKey = loaded, true
		case keyFile != serviceKey || !errors.Is(err, fs.ErrPermission): // that one is rightly for root alone
			a.KeyError = err
		}
	}
	if a.Listened = !c.Bool("no-multicast"); a.Listened {
		a.Heard, a.ListenError = overhear(ctx, c, c.String("interface"), key)
	}
	return doctor.ExamineAbsence(&a)
}

func overhear(ctx context.Context, c *cli.Command, wanted string, key peer.Key) ([]discovery.Overheard, error) {
	hint(c, "listening for other peers for %v", listenFor)
	ctx, cancel := context.WithTimeout(ctx, listenFor)
	defer cancel()
	return discovery.Overhear(ctx, wanted, wire.Keyring{Send: key})
}

func doctorText(r *doctor.Report) string {
	var rows [][]string
	for _, f := range r.Findings {
		rows = append(rows, []string{string(f.Level), string(f.Check), f.Text})
	}
	if r.Healthy {
		return table(rows) + "\nNo problem found.\n"
	}
	return table(rows) + "\n" + count(r.Problems(), "problem") + " found.\n"
}
