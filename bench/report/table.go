package report

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Table is a caption, a head and rows.
type Table struct {
	Caption string
	Head    []string
	Rows    [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String is Markdown that also lines up in a terminal. With no rows it is empty.
func (t *Table) String() string {
	if len(t.Rows) == 0 {
		return ""
	}
	lines := append([][]string{t.Head, nil}, t.Rows...)
	widths := make([]int, len(t.Head))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, width := range widths {
		lines[1] = append(lines[1], strings.Repeat("-", max(width, 1)))
	}
	var out strings.Builder
	out.WriteString(t.Caption + "\n\n")
	for _, line := range lines {
		for i, cell := range line {
			fmt.Fprintf(&out, "| %-*s ", widths[i], cell)
		}
		out.WriteString("|\n")
	}
	return out.String() + "\n"
}

// Targets is a table of goals, each judged by a sample's median.
type Targets struct{ Table }

// NewTargets makes an empty one.
func NewTargets() *Targets {
	return &Targets{Table{Caption: "Targets:", Head: []string{"what", "measured", "target", "result"}}}
}

// AtLeast adds a lower bound, unless nothing was measured.
func (t *Targets) AtLeast(what string, s Sample, goal float64, unit Unit) {
	t.judge(what, s, unit, "at least "+unit(goal), s.Median() >= goal)
}

// AtMost adds an upper bound, unless nothing was measured.
func (t *Targets) AtMost(what string, s Sample, goal float64, unit Unit) {
	t.judge(what, s, unit, "at most "+unit(goal), s.Median() <= goal)
}

func (t *Targets) judge(what string, s Sample, unit Unit, goal string, met bool) {
	result := "**missed**"
	if met {
		result = "met"
	}
	if len(s) > 0 {
		t.Add(what, s.Spread(unit), goal, result)
	}
}

// Splice replaces what lies between a section's two markers in a document.
func Splice(document, section, text string) (string, error) {
	begin, end := "<!-- begin "+section+" -->", "<!-- end "+section+" -->"
	before, rest, _ := strings.Cut(document, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("the document needs the line %s, and after it %s", begin, end)
	}
	return before + begin + "\n\n" + strings.TrimSpace(text) + "\n\n" + end + after, nil
}
