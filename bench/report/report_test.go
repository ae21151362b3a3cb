package report

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestFiguresAreWritten(t *testing.T) {
	for _, c := range [][2]string{
		{Number(1234567), "1,230,000"},
		{Number(999.7), "1,000"},
		{Number(12.345), "12.3"},
		{Number(0.66666), "0.667"},
		{Seconds(0.0000421), "42.1 µs"},
		{Seconds(0.155), "155 ms"},
		{Sample{3, 1, 20}.Spread(Times), "3x (1x to 20x)"},
		{Sample{4, 1, 2, 9}.Show(Number), "3"},
		{Sample{}.Spread(Number), "-"},
		{Sample{1, math.NaN(), 2}.Spread(Number), "failed"},
		{Sample{10, 40, 7, 1}.Over(Sample{5, 10, 0}).Spread(Times), "3x (2x to 4x)"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestPercentileIsByNearestRank(t *testing.T) {
	var values []int64
	for v := int64(200); v > 0; v-- {
		values = append(values, v)
	}
	if p99, top := Percentile(values, 99), Percentile(values, 100); p99 != 198 || top != 200 {
		t.Errorf("p99 is %v and p100 is %v", p99, top)
	}
}

func TestOnlyAMeasuredMedianMeetsATarget(t *testing.T) {
	targets := NewTargets()
	targets.AtLeast("reached", Sample{1, 2, 3}, 2, Times)
	targets.AtLeast("one lucky round", Sample{1, 1, 9}, 2, Times)
	targets.AtMost("below", Sample{1}, 2, Times)
	targets.AtMost("failed", Sample{1, 1, math.NaN()}, 2, Times)
	targets.AtMost("not run", nil, 2, Times)
	var results []string
	for _, row := range targets.Rows {
		results = append(results, row[3])
	}
	if want := []string{"met", "**missed**", "met", "**missed**"}; !slices.Equal(results, want) {
		t.Errorf("got\n%v", targets)
	}
}

func TestSpliceReplacesOneSection(t *testing.T) {
	const rest = "<!-- end a -->\nprose\n<!-- begin b -->\nkept\n<!-- end b -->\n"
	table := Table{Caption: "Times:", Head: []string{"a", "b"}, Rows: [][]string{{"1 µs", "2"}}}
	got, err := Splice("top\n<!-- begin a -->\nold\n"+rest, "a", table.String())
	want := "top\n<!-- begin a -->\n\nTimes:\n\n| a    | b |\n| ---- | - |\n| 1 µs | 2 |\n\n" + rest
	if got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Splice(rest, "a", ""); err == nil {
		t.Error("a missing marker was not reported")
	}
}

func TestChartBarsAreInProportion(t *testing.T) {
	svg := Chart("a < b", []Panel{{"x & y", []Bar{{"ours", 500, true}, {"theirs", 100, false}}}})
	var parsed struct {
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.NewDecoder(strings.NewReader(svg)).Decode(&parsed); err != nil {
		t.Fatal(err)
	}
	if r := parsed.Rects; len(r) != 3 || r[1].Width != 5*r[2].Width {
		t.Errorf("rectangles: %v", r)
	}
}
