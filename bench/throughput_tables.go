package main

import (
	"slices"

	"github.com/peer/peer/bench/report"
)

func (s system) isDefault() bool { return s.cluster != nil && s.algorithm == s.cluster.Default }

func (s system) title() string {
	if s.isDefault() {
		return s.label + " (default)"
	}
	return s.label
}

// grid has a row for each system that has a figure, and a column for each workload.
func (t *throughput) grid(caption string, cell func(system, workload) string) *report.Table {
	table := &report.Table{Caption: caption, Head: []string{"system"}}
	for _, w := range t.workloads {
		table.Head = append(table.Head, w.title)
	}
	for _, s := range t.systems {
		row := []string{s.title()}
		for _, w := range t.workloads {
			row = append(row, cell(s, w))
		}
		if slices.ContainsFunc(row[1:], func(text string) bool { return text != "-" }) {
			table.Add(row...)
		}
	}
	return table
}

func (t *throughput) rates(caption string) *report.Table {
	return t.grid(caption, func(s system, w workload) string { return t.sheet.at(s.label, w.title).Show(report.Number) })
}

func (t *throughput) ratio(label, rival, column string) report.Sample {
	return t.sheet.at(label, column).Over(t.sheet.at(rival, column))
}

func (t *throughput) ratios(caption string) *report.Table {
	return t.grid(caption, func(s system, w workload) string {
		if s.label == redis {
			return "-"
		}
		return t.ratio(s.label, redis, w.title).Spread(report.Times)
	})
}

func (t *throughput) contention() *report.Table {
	table := &report.Table{
		Caption: "Three hosts on one name. A turn is any grant, even to the host that had the last:",
		Head:    []string{"system", turnsColumn, shareColumn, p99Column, longestColumn},
	}
	for _, s := range t.systems {
		at := func(column string) report.Sample { return t.sheet.at(s.label, column) }
		if len(at(turnsColumn)) > 0 {
			table.Add(s.title(), at(turnsColumn).Show(report.Number), at(shareColumn).Show(report.Percent),
				at(p99Column).Show(report.Seconds), at(longestColumn).Show(report.Seconds))
		}
	}
	return table
}

func (t *throughput) targets() *report.Targets {
	targets := report.NewTargets()
	i := slices.IndexFunc(t.systems, func(s system) bool { return s.cluster != nil })
	if i < 0 {
		return targets
	}
	usual := t.systems[i].cluster.Default
	dial, open := peerLabel("Dial", usual), peerLabel("Open", usual)
	all := workloads()
	same, fresh, contended, many := all[0].title, all[1].title, all[2].title, all[3].title
	bestOpen := open
	for _, a := range algorithms() {
		label := peerLabel("Open", a)
		if best := t.sheet.at(bestOpen, fresh); len(best) == 0 || t.sheet.at(label, fresh).Median() > best.Median() {
			bestOpen = label
		}
	}
	for _, goal := range []struct {
		workload, label, rival string
		times                  float64
	}{
		{same, dial, redis, 2}, {same, open, redis, 100},
		{fresh, dial, redlock, 2}, {fresh, dial, redis, 2.0 / 3}, {fresh, bestOpen, redis, 2}, {fresh, open, redlock, 3},
		{contended, dial, redis, 2}, {contended, open, redis, 3},
		{many, dial, redis, 2}, {many, open, redis, 5},
	} {
		targets.AtLeast(goal.workload+": "+goal.label+" / "+goal.rival, t.ratio(goal.label, goal.rival, goal.workload), goal.times, report.Times)
	}
	for _, label := range []string{dial, open} {
		targets.AtLeast(shareColumn+": "+label, t.sheet.at(label, shareColumn), 0.3, report.Percent)
		targets.AtMost(p99Column+": "+label+" / "+redis, t.ratio(label, redis, p99Column), 1, report.Times)
	}
	return targets
}

func (t *throughput) draw() string {
	var panels []report.Panel
	for _, w := range t.workloads {
		panel := report.Panel{Title: w.title}
		if w.contended() {
			panel.Title += " (handovers)"
		}
		for _, s := range t.systems {
			if sample := t.sheet.at(s.label, w.title); s.asks == 0 && !sample.Failed() {
				bar := report.Bar{Label: s.label, Value: sample.Median(), Ours: s.cluster != nil}
				if bar.Ours {
					bar.Label = "peer " + bar.Label
				}
				panel.Bars = append(panel.Bars, bar)
			}
		}
		panels = append(panels, panel)
	}
	return report.Chart("Lock-and-release cycles a second; longer is better. Each panel has its own scale.", panels)
}
