// Package report turns measurements into tables and a chart.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Sample has one figure for each round. It is empty if nothing was measured,
// and a round that failed is NaN.
type Sample []float64

// Failed reports whether any round failed. Such a sample yields no figure.
func (s Sample) Failed() bool { return slices.ContainsFunc(s, math.IsNaN) }

// Median is the middle figure, or NaN.
func (s Sample) Median() float64 {
	if len(s) == 0 || s.Failed() {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Over divides round by round, so that what slowed a whole round cancels out.
// Rounds in which the divisor is zero have no ratio.
func (s Sample) Over(divisor Sample) (ratios Sample) {
	for i := range min(len(s), len(divisor)) {
		if divisor[i] != 0 {
			ratios = append(ratios, s[i]/divisor[i])
		}
	}
	return ratios
}

// Percentile is the least value that p percent of values do not exceed, or NaN.
func Percentile[T ~int64](values []T, p float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	rank := int(math.Ceil(p * float64(len(values)) / 100))
	return float64(slices.Sorted(slices.Values(values))[max(rank, 1)-1])
}

// Unit writes a figure.
type Unit func(float64) string

// Show writes the median.
func (s Sample) Show(unit Unit) string {
	switch {
	case len(s) == 0:
		return "-"
	case s.Failed():
		return "failed"
	}
	return unit(s.Median())
}

// Spread writes the median, and the lowest and highest round.
func (s Sample) Spread(unit Unit) string {
	if len(s) < 2 || s.Failed() {
		return s.Show(unit)
	}
	return fmt.Sprintf("%s (%s to %s)", s.Show(unit), unit(slices.Min(s)), unit(slices.Max(s)))
}

// Number writes three significant digits, with commas.
func Number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	if rounded < 1 {
		rounded = math.Round(rounded*1000) / 1000
	}
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(text) - 3; rounded >= 1000 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Times writes a ratio.
func Times(x float64) string { return Number(x) + "x" }

// Percent writes a fraction.
func Percent(x float64) string { return Number(100*x) + "%" }

// Megabytes writes a number of bytes.
func Megabytes(x float64) string { return Number(x/1e6) + " MB" }

// Seconds writes a time.
func Seconds(x float64) string {
	switch {
	case x < 1e-3:
		return Number(x*1e6) + " µs"
	case x < 1:
		return Number(x*1e3) + " ms"
	}
	return Number(x) + " s"
}
