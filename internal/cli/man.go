package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
)

// manClosing holds what no one command's help says.
const manClosing = `.SH EXIT STATUS
.TP
CMD's own, or 128 + signal
CMD ran to its end under the hold.
.TP
1
Someone else has it, nobody leads, the change was refused, or doctor found a problem.
.TP
64
Wrong usage or settings.
.TP
68
No peer runs here, or it has no quorum.
.TP
69
CMD cannot be started.
.TP
71
Any other failure.
.TP
75
The hold was lost, and CMD was stopped.
.TP
77
This user may not do that.
.SH FILES
.TP
` + serviceKey + `
The service's cluster key. Only root need be able to read it.
.TP
` + serviceSettings + `
The service's settings.
.TP
/var/lib/peer
The service's identity and vote.
.TP
/run/peer/peer.sock
The service's socket, for root and the group peer.
.SH SEE ALSO
.BR flock (1),
and the manual in /usr/share/doc/peer.
`

func manCommand() *cli.Command {
	return &cli.Command{
		Name:        "man",
		Usage:       "print all the help as a man page",
		UsageText:   "peer man",
		Description: "Examples:\n  peer man | man -l -",
		Action: func(_ context.Context, c *cli.Command) error {
			if _, err := operands(c); err != nil {
				return err
			}
			_, err := os.Stdout.WriteString(manPage(newApp()))
			return err
		},
	}
}

// manPage writes roff itself: cli-docs would bring a Markdown parser,
// whose initialisation every run of the command would pay for.
func manPage(app *cli.Command) string {
	var out strings.Builder
	fmt.Fprintf(&out, ".TH PEER 1 \"\" peer \"User Commands\"\n.nh\n.ad l\n.SH NAME\npeer \\- %s\n", roff(app.Usage))
	fmt.Fprintf(&out, ".SH SYNOPSIS\n.nf\n%s\n.fi\n", roff(app.UsageText))
	writeDescription(&out, app.Description)
	out.WriteString(".SH COMMANDS\n")
	writeCommands(&out, app.Name, app.Commands)
	return out.String() + manClosing
}

func writeCommands(out *strings.Builder, parent string, commands []*cli.Command) {
	for _, command := range commands {
		if command.Hidden {
			continue
		}
		path := parent + " " + command.Name
		fmt.Fprintf(out, ".SS %s\n%s\n.PP\n.nf\n\\fB%s\\fR\n.fi\n", roff(path), roff(command.Usage), roff(command.UsageText))
		writeDescription(out, command.Description)
		for _, flag := range command.VisibleFlags() {
			names, meaning, _ := strings.Cut(flag.String(), "\t")
			fmt.Fprintf(out, ".TP\n\\fB%s\\fR\n%s\n", roff(names), roff(meaning))
		}
		writeCommands(out, path, command.Commands)
	}
}

// writeDescription lets prose flow, and keeps a paragraph with indented lines as it is.
func writeDescription(out *strings.Builder, description string) {
	for paragraph := range strings.SplitSeq(description, "\n\n") {
		if strings.Contains(paragraph, "\n ") {
			fmt.Fprintf(out, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else if paragraph != "" {
			fmt.Fprintf(out, ".PP\n%s\n", roff(paragraph))
		}
	}
}

// roff escapes text, so that an example can be pasted and no line is taken for a request.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&").Replace(text)
}
