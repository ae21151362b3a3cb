package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/peer/peer"
)

// notef prints one line on stderr, made safe.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "peer: "+safe(fmt.Sprintf(format, args...)))
}

// hint is notef for what only a person at a terminal wants to be told.
func hint(c *cli.Command, format string, args ...any) {
	if !c.Bool("json") && isTerminal(os.Stderr) {
		notef(format, args...)
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// steers reports whether r could drive a terminal, break a line or reorder it.
func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// safe spells out, as Go escapes, whatever in text is not plain text.
func safe(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if steers(r) || (r == utf8.RuneError && size == 1) {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

// printResult writes value on stdout, as JSON if that was asked for.
func printResult[T any](c *cli.Command, value T, text func(T) string) error {
	if c.Bool("json") {
		return printJSON(os.Stdout, value)
	}
	_, err := os.Stdout.WriteString(text(value))
	return err
}

// printJSON writes value as one line. It also escapes the controls that encoding/json lets through.
func printJSON(w io.Writer, value any) error {
	var plain, out bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r != '\n' && steers(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := out.WriteTo(w)
	return err
}

// table lines up rows in columns, with each cell made safe.
func table(rows [][]string) string {
	var padded, out strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, safe(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	for line := range strings.Lines(padded.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}

// brief writes a time as precisely as a person cares about.
func brief(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%.2fms", d.Seconds()*1000)
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 2*day:
		d = d.Round(time.Minute)
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	d = d.Round(time.Hour)
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// who names a holder or waiter, as in "ann@alpha (restic, pid 71)". It is not yet made safe.
func who(p *peer.Party) string {
	text := p.Machine
	if p.User != "" {
		text = p.User + "@" + text
	}
	switch {
	case p.Booking:
		return text + " (booking)"
	case p.PID != 0 && p.Program != "":
		return fmt.Sprintf("%s (%s, pid %d)", text, p.Program, p.PID)
	case p.PID != 0:
		return fmt.Sprintf("%s (pid %d)", text, p.PID)
	}
	return text
}
