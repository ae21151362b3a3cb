package demo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/peer/peer"
)

// The chart's geometry, in columns.
const (
	firstLine  = 11 // where the first lifeline is; the times go before it
	lineGap    = 21
	chartWidth = firstLine + (machines-1)*lineGap + 1
)

// sequenceChart draws one lifeline for each machine, heavy while it holds.
type sequenceChart struct {
	holding, dead [machines]bool
}

// canvas is one row of the chart.
type canvas []rune

func blankCanvas() canvas { return canvas(strings.Repeat(" ", chartWidth+lineGap)) }

func (c canvas) write(at int, text string) { copy(c[at:], []rune(text)) }
func (c canvas) String() string            { return strings.TrimRight(string(c), " ") }

func column(m int) int { return firstLine + m*lineGap }

func (*sequenceChart) header() string {
	row := blankCanvas()
	row.write(2, "time")
	for m, name := range names {
		row.write(column(m)-len(name)/2, name)
	}
	return row.String()
}

func (c *sequenceChart) lifelines() canvas {
	row := blankCanvas()
	for m := range machines {
		switch {
		case c.dead[m]:
		case c.holding[m]:
			row[column(m)] = '┃'
		default:
			row[column(m)] = '│'
		}
	}
	return row
}

func (c *sequenceChart) death(m int) string {
	c.dead[m] = true
	return c.mark(m, "× killed")
}

func (c *sequenceChart) mark(m int, text string) string {
	row := c.lifelines()
	row.write(column(m), text)
	return row.String()
}

func (c *sequenceChart) row(s *sighting) string {
	if s.Message != nil {
		return c.arrow(s.Message)
	}
	c.holding[s.machine] = s.Type == peer.EventGrant || s.Type == peer.EventElected
	return c.mark(s.machine, map[peer.EventType]string{
		peer.EventGrant:    "┳ enters",
		peer.EventRelease:  "┻ leaves",
		peer.EventElected:  "┳ leads",
		peer.EventResigned: "┻ stops",
	}[s.Type])
}

func (c *sequenceChart) arrow(m *peer.Message) string {
	row := c.lifelines()
	row.write(2, fmt.Sprintf("%d.%d", m.Epoch, m.Clock))
	from, to := column(slices.Index(names[:], m.From)), column(slices.Index(names[:], m.To))
	for x := min(from, to) + 1; x < max(from, to); x++ {
		row[x] = '─'
	}
	// The label sits beside the sender.
	label := " " + m.Kind + " "
	if from < to {
		row.write(from+3, label)
		row[to-1] = '>'
	} else {
		row.write(from-2-len(label), label)
		row[to+1] = '<'
	}
	return strings.TrimRight(string(row[:chartWidth])+"  "+m.Detail, " ")
}
