package cli

import (
	"context"
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// completeWithin is how long a press of Tab waits for the peer.
const completeWithin = 2 * time.Second

//go:embed completions
var completionScripts embed.FS

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a shell's completions, which include lock names",
		UsageText: "peer completion bash|zsh|fish",
		Description: `The packages install these already.

Examples:
  source <(peer completion bash)    # in ~/.bashrc
  source <(peer completion zsh)     # in ~/.zshrc, after compinit
  peer completion fish > ~/.config/fish/completions/peer.fish`,
		Action: func(_ context.Context, c *cli.Command) error {
			args, err := operands(c, "the shell")
			if err != nil {
				return err
			}
			script, err := completionScripts.ReadFile("completions/peer." + args[0])
			if err != nil {
				return usageErrorf("unknown shell %q: use bash, zsh or fish", args[0])
			}
			_, err = os.Stdout.Write(script)
			return err
		},
	}
}

// completeCommand serves the scripts. LINE is the command line up to the cursor,
// and PIECE the end of it that bash will replace. It prints a candidate a line,
// or exits 1 where a file name belongs.
func completeCommand() *cli.Command {
	return &cli.Command{
		Name:      "complete",
		Hidden:    true,
		UsageText: "peer complete SHELL LINE [PIECE]",
		Action: func(ctx context.Context, c *cli.Command) error {
			args, err := operands(c, "SHELL", "LINE", "[PIECE]")
			if err != nil {
				return err
			}
			line := splitLine(args[1])
			found, wantsFile := candidates(ctx, newApp().Commands, line.before, line.current)
			if wantsFile {
				return exitWith(exitNo, nil)
			}
			slices.Sort(found)
			for _, word := range slices.Compact(found) {
				rest, fits := strings.CutPrefix(word, line.current)
				if fits && args[0] == "bash" {
					word, fits = line.extendForBash(args[2], rest)
				}
				// Other machines choose names: leave out any that could drive the terminal.
				if fits && safe(word) == word {
					fmt.Println(word)
				}
			}
			return nil
		},
	}
}

// candidates lists what may follow words, whose first is the program.
func candidates(ctx context.Context, commands []*cli.Command, words []string, current string) (found []string, wantsFile bool) {
	var command *cli.Command
	var early []string
	for words = words[min(1, len(words)):]; command == nil || len(command.Commands) > 0; words = words[1:] {
		if len(words) == 0 {
			return strings.Split(commandNames(commands), ", "), false
		}
		switch i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(words[0]) }); {
		case i >= 0:
			command, commands = commands[i], commands[i].Commands
		case words[0] == "--socket" && len(words) == 1:
			return nil, true
		case words[0] == "--socket":
			early, words = slices.Clone(words[:2]), words[1:]
		case strings.HasPrefix(words[0], "--socket="):
			early = slices.Clone(words[:1])
		}
	}
	line := &commandLine{command: command, rest: append(early, words...)}
	if _, err := line.normalize(); err != nil {
		return line.flagValues(ctx, words, current)
	}
	operandCount := len(line.operands) + len(line.rest)
	switch {
	case strings.HasPrefix(current, "-") && len(line.rest) == 0 && !slices.Contains(words, "--"):
		for _, flag := range command.VisibleFlags() {
			found = append(found, "--"+flag.Names()[0])
		}
		return found, false
	case command.Category == groupRun && (line.listed || operandCount > 0):
		return nil, true
	case command.Name == "set" && operandCount == 1:
		return []string{peer.Broadcast.String(), peer.Central.String(), peer.Ring.String()}, false
	case operandCount > 0:
		return nil, false
	}
	return line.firstOperands(ctx), false
}

// flagValues lists what may follow the flag that ends words.
func (l *commandLine) flagValues(ctx context.Context, words []string, current string) (found []string, wantsFile bool) {
	if len(words) == 0 {
		return nil, false
	}
	name := strings.TrimLeft(words[len(words)-1], "-")
	if name != "any" && name != "all" {
		flag, ok := l.lookup(name).(*cli.StringFlag)
		return nil, ok && (flag.TakesFile || name == "socket")
	}
	listed := current[:strings.LastIndex(current, ",")+1]
	for _, lock := range l.firstOperands(ctx) {
		if !strings.Contains(lock, ",") {
			found = append(found, listed+lock)
		}
	}
	return found, false
}

func (l *commandLine) firstOperands(ctx context.Context) []string {
	if l.command.Name == "completion" {
		return []string{"bash", "fish", "zsh"}
	}
	ctx, cancel := context.WithTimeout(ctx, completeWithin)
	defer cancel()
	socket := ""
	for _, flag := range l.flags {
		if path, ok := strings.CutPrefix(flag, "--socket="); ok {
			socket = path
		}
	}
	client, err := peer.Dial(ctx, socket)
	if err != nil {
		return nil
	}
	defer client.Close()
	// A name that starts with a dash would be read as a flag.
	return slices.DeleteFunc(namesFor(ctx, client, l.command.Name), func(name string) bool { return strings.HasPrefix(name, "-") })
}

// namesFor asks the peer for the names that a command takes. A failure just gives none.
func namesFor(ctx context.Context, client *peer.Client, command string) (names []string) {
	list := func(locks, elections bool, spell func(string) string) {
		listing, _ := client.Locks(ctx, "")
		if !locks {
			listing.Locks = nil
		}
		if !elections {
			listing.Elections = nil
		}
		for _, lock := range slices.Concat(listing.Locks, listing.Elections) {
			names = append(names, spell(lock.Name))
		}
	}
	switch command {
	case "lock", "once", "acquire", "release", "break":
		list(true, false, strings.Clone)
	case "elect", "leader":
		list(false, true, strings.Clone)
	case "locks", "watch":
		list(true, true, peer.QuoteName)
	case "set", "unset":
		policies, _ := client.Policies(ctx)
		for _, policy := range policies {
			names = append(names, policy.Pattern)
		}
	case "forget":
		status, _ := client.Status(ctx)
		for _, voter := range status.Absent {
			names = append(names, voter.Name)
		}
	}
	return names
}
