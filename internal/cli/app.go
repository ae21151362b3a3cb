// Package cli is the peer command. Each subcommand reads its arguments, calls
// the Go API, and renders the answer: results on stdout, all else on stderr.
package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer/internal/supervise"
)

// The groups of commands in the help, which lists them alphabetically.
const (
	groupStart = "Get started"
	// The commands of groupRun end in a command line of the user's own.
	groupRun     = "Hold while a command runs"
	groupBook    = "Hold with no command"
	groupLook    = "Look"
	groupOperate = "Operate"
)

// Main runs the command line args and returns the exit status.
func Main(args []string) int {
	if supervise.IsGuardian() {
		return supervise.Guard()
	}
	app := newApp()
	words, err := normalize(app.Commands, args[1:])
	if err == nil {
		err = run(app, words)
	}
	return report(err)
}

// run tells a bad flag from a command's failure by when it comes: the library
// gives OnUsageError the mistakes on the command line, but not those in the environment.
func run(app *cli.Command, words []string) error {
	flagsRead := false
	app.Before = func(ctx context.Context, _ *cli.Command) (context.Context, error) {
		flagsRead = true
		return ctx, nil
	}
	err := app.Run(context.Background(), append([]string{app.Name}, words...))
	if err != nil && !flagsRead {
		return flagError(err)
	}
	return err
}

func newApp() *cli.Command {
	return &cli.Command{
		Name:      "peer",
		Usage:     "locks and leader elections for the machines on a LAN, with no server",
		UsageText: "peer COMMAND [flags] [arguments]\npeer help COMMAND",
		Description: `Examples:
  peer demo                                    # see it work, on this machine alone
  peer keygen > cluster.key                    # once; copy the file to each machine
  peer up --key-file cluster.key --expect 3    # the same line on each
  peer lock backup-disk -- restic backup /home
  peer elect scheduler --rank 10 -- ./scheduler`,
		Commands: slices.Concat(
			group(groupStart, demoCommand(), keygenCommand(), upCommand(), completionCommand(), completeCommand(), manCommand()),
			group(groupRun, lockCommand(), electCommand(), onceCommand()),
			group(groupBook, acquireCommand(), releaseCommand(), breakCommand()),
			group(groupLook, statusCommand(), listingCommand(), leaderCommand(), watchCommand(), versionCommand()),
			group(groupOperate, doctorCommand(), policyCommand(), leaveCommand(), forgetCommand(), recoverCommand(), keyCommand()),
		),
		HideHelpCommand: true,
		// The library's own handlers would print the help, and exit from inside Run.
		OnUsageError:   func(_ context.Context, _ *cli.Command, err error, _ bool) error { return err },
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
}

// group files commands under a heading. Under any of them, "help" is an operand like another.
func group(heading string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = heading
		command.HideHelpCommand = true
		group("", command.Commands...)
	}
	return commands
}
