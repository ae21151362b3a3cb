package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// build describes this binary.
type build struct {
	Version  string `json:"version"`
	Wire     int    `json:"wire_version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:        "version",
		Usage:       "print this program's version",
		UsageText:   "peer version [--json]",
		Description: "Examples:\n  peer version",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(_ context.Context, c *cli.Command) error {
			if _, err := operands(c); err != nil {
				return err
			}
			this := build{Version: "(devel)", Wire: peer.WireVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				this.Version = info.Main.Version
			}
			return printResult(c, this, func(b build) string {
				return fmt.Sprintf("peer %s %s %s, wire version %d\n", b.Version, b.Go, b.Platform, b.Wire)
			})
		},
	}
}
