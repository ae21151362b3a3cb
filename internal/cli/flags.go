package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// parsed is the value of a flag that checks itself as it is read.
type parsed[T any] struct {
	parse func(string) (T, error)
	text  string
	value T
}

func (p *parsed[T]) String() string { return p.text }

func (p *parsed[T]) Get() any { return p.value }

func (p *parsed[T]) Set(text string) error {
	value, err := p.parse(text)
	if err == nil {
		p.text, p.value = text, value
	}
	return err
}

// parsedFlag makes a flag whose value comes from parse. A word in
// backquotes in usage names the value in the help.
func parsedFlag[T any](name, usage string, parse func(string) (T, error), aliases ...string) *cli.GenericFlag {
	return &cli.GenericFlag{Name: name, Aliases: aliases, Usage: usage, Value: &parsed[T]{parse: parse}}
}

// valueOf returns the value of a parsedFlag: zero if it is not set, or the command has no such flag.
func valueOf[T any](c *cli.Command, name string) (value T) {
	if given := c.Value(name); given != nil {
		value = given.(T)
	}
	return value
}

// durationFlag takes a time above zero. Read it with valueOf[time.Duration].
func durationFlag(name, usage string, aliases ...string) *cli.GenericFlag {
	return parsedFlag(name, usage, func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if err == nil && d == 0 {
			err = errors.New("give a time above zero")
		}
		return d, err
	}, aliases...)
}

// parseDuration reads seconds, as in 2.5, or a number with a unit, as in 500ms or 7d. Zero is allowed.
func parseDuration(text string) (time.Duration, error) {
	const longest = 10 * 365 * 24 * time.Hour
	number, unit := text, time.Second
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, unit = days, 24*time.Hour
	}
	count, err := strconv.ParseFloat(number, 64)
	if err != nil {
		var d time.Duration
		d, err = time.ParseDuration(text)
		count, unit = float64(d), time.Nanosecond
	}
	switch nanoseconds := count * float64(unit); {
	case err != nil || math.IsNaN(count):
		return 0, errors.New("give seconds, as in 2.5, or a unit, as in 500ms, 10m, 2h or 7d")
	case nanoseconds < 0:
		return 0, errors.New("give a time that is not negative")
	case nanoseconds > float64(longest):
		return 0, errors.New("give at most ten years")
	default:
		return time.Duration(math.Round(nanoseconds)), nil
	}
}

// numberFlag takes a decimal number from least to most. Read it with valueOf[T].
func numberFlag[T ~int | ~int32 | ~int64 | ~uint16](name, usage string, least, most T, aliases ...string) *cli.GenericFlag {
	return parsedFlag(name, usage, func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return T(n), nil
	}, aliases...)
}

// rankFlag is --rank. Read it with valueOf[peer.Rank].
func rankFlag(usage string) *cli.GenericFlag {
	return numberFlag[peer.Rank]("rank", usage, math.MinInt32, math.MaxInt32)
}

// fenceFlag takes a fencing token. Read it with valueOf[peer.Fence].
func fenceFlag(name, usage string) *cli.GenericFlag {
	return numberFlag[peer.Fence](name, usage, 1, math.MaxInt64)
}

// namesFlag takes names with commas between, and adds up if repeated. Read it with valueOf[[]string].
func namesFlag(name, usage string) *cli.GenericFlag {
	var names []string
	return parsedFlag(name, usage, func(text string) ([]string, error) {
		for item := range strings.SplitSeq(text, ",") {
			if err := peer.CheckName(item); err != nil {
				return nil, err
			}
			switch {
			case item != strings.TrimSpace(item):
				return nil, fmt.Errorf("%q starts or ends with a space: write the list as A,B,C", item)
			case slices.Contains(names, item):
				return nil, fmt.Errorf("%q is in the list twice: name it once", item)
			}
			names = append(names, item)
		}
		return names, nil
	})
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON"}
}
