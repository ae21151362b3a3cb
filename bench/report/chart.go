package report

import (
	"fmt"
	"html"
	"strings"
)

// Panel is bars on one scale, from zero.
type Panel struct {
	Title string
	Bars  []Bar
}

// Bar is one system's figure. Ours are coloured.
type Bar struct {
	Label string
	Value float64
	Ours  bool
}

// The chart has its own background, so it can be read even where the page's theme is not the system's.
const chartStyle = `<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600; font-size: 14px }
.page { fill: #ffffff } .ours { fill: #0969da } .rival { fill: #8c959f }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 }
.page { fill: #0d1117 } .ours { fill: #4493f8 } .rival { fill: #6e7681 }
}
</style>
`

// Chart draws panels, two abreast, as SVG.
func Chart(title string, panels []Panel) string {
	const margin, panelWidth, labelWidth, barWidth, line = 16, 440, 150, 205, 20
	var bars int
	for _, p := range panels {
		bars = max(bars, len(p.Bars))
	}
	panelHeight := (bars + 2) * line
	width, height := 2*panelWidth+2*margin, (len(panels)+1)/2*panelHeight+margin+line

	var svg strings.Builder
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	fmt.Fprintf(&svg, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %[1]d %[2]d\" role=\"img\">\n", width, height)
	fmt.Fprintf(&svg, "<title>%s</title>\n%s", html.EscapeString(title), chartStyle)
	fmt.Fprintf(&svg, "<rect class=\"page\" width=\"%d\" height=\"%d\" rx=\"6\"/>\n", width, height)
	for i, p := range panels {
		x, y := margin+i%2*panelWidth, margin+12+i/2*panelHeight
		text(x, y, ` class="title"`, p.Title)
		longest := 1.0
		for _, bar := range p.Bars {
			longest = max(longest, bar.Value)
		}
		for _, bar := range p.Bars {
			y += line
			class, length := "rival", max(1, int(bar.Value/longest*barWidth))
			if bar.Ours {
				class = "ours"
			}
			text(x+labelWidth-8, y, ` text-anchor="end"`, bar.Label)
			fmt.Fprintf(&svg, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"14\"/>\n", class, x+labelWidth, y-12, length)
			text(x+labelWidth+length+6, y, "", Number(bar.Value))
		}
	}
	text(margin, height-margin, "", title)
	return svg.String() + "</svg>\n"
}
