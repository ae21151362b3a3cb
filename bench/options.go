package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	sections []section
	// rounds, founders and duration are zero for their defaults.
	rounds, founders                      int
	duration                              time.Duration
	workloads, systems, algorithms, links filter
	peers                                 filter
	profile                               string
	write                                 bool
}

// filter is the words that a flag lists. An empty one lets everything pass.
type filter []string

func (f filter) has(words ...string) bool {
	return len(f) == 0 || slices.ContainsFunc(words, func(word string) bool { return slices.Contains(f, word) })
}

func filterFlag(flags *flag.FlagSet, f *filter, name string, known ...string) {
	choices := strings.Join(known, ", ")
	flags.Func(name, "measure only this `list`, of: "+choices, func(list string) error {
		for word := range strings.SplitSeq(list, ",") {
			if !slices.Contains(known, word) {
				return fmt.Errorf("%q is not one of %s", word, choices)
			}
			*f = append(*f, word)
		}
		return nil
	})
}

func (o *options) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	filterFlag(flags, &o.workloads, "workload", slices.Concat(workloadKeys(), otherKeys(), featureKeys(), scaleKeys())...)
	filterFlag(flags, &o.systems, "system", "peer", "command", "dial", "open", "redis", "redlock", "etcd", "zookeeper", "keepalived", "flock", "floor")
	filterFlag(flags, &o.algorithms, "algorithm", "default", "broadcast", "central", "ring")
	filterFlag(flags, &o.links, "link", "delay", "loss1", "loss10")
	filterFlag(flags, &o.peers, "peers", "3", "10", "30", "100")
	flags.IntVar(&o.rounds, "rounds", 0, "how often to measure everything (default: the section's own)")
	flags.IntVar(&o.founders, "founders", 0, "in scale, how many peers have --expect, while the rest only join (default: all)")
	flags.DurationVar(&o.duration, "duration", 0, "how long each measurement counts (default: the section's own)")
	flags.StringVar(&o.profile, "profile", "", "put CPU profiles of peers and their clients in this `directory` (main, links, wide)")
	flags.BoolVar(&o.write, "write", false, "put the tables in "+documentPath+", and draw its chart")
	return flags
}

func printUsage(flags *flag.FlagSet) {
	fmt.Print("usage: scripts/bench [SECTION...] [FLAG...]\n\nSections (main, unless given; all, for all):\n")
	for _, s := range sections() {
		fmt.Printf("  %-6s %s\n", s.name, s.about)
	}
	fmt.Println("\nFlags:")
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		fmt.Printf("  --%s %s\n        %s\n", f.Name, strings.ToUpper(value), usage)
	})
}

func parseOptions(args []string) (o options, err error) {
	flags := o.flags()
	for ; ; args = flags.Args()[1:] {
		if err := flags.Parse(args); err != nil {
			if errors.Is(err, flag.ErrHelp) {
				printUsage(flags)
			}
			return o, err
		}
		if flags.NArg() == 0 {
			break
		}
		named := slices.DeleteFunc(sections(), func(s section) bool { return flags.Arg(0) != s.name && flags.Arg(0) != "all" })
		if len(named) == 0 {
			return o, fmt.Errorf("there is no section %q; see --help", flags.Arg(0))
		}
		o.sections = append(o.sections, named...)
	}
	if o.sections == nil {
		o.sections = sections()[:1]
	}
	filtered := len(slices.Concat(o.workloads, o.systems, o.algorithms, o.links, o.peers)) > 0
	switch {
	case o.rounds < 0 || o.duration < 0 || o.founders < 0:
		return o, errors.New("--rounds, --duration and --founders must be positive")
	case o.write && (filtered || o.profile != ""):
		return o, errors.New("--write needs whole sections, measured without --profile; leave out the filters")
	case o.profile != "":
		o.profile, err = filepath.Abs(o.profile)
	}
	return o, err
}
