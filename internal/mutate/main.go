// Command mutate shows that the tests have teeth. It breaks one rule at a time,
// in a build overlay that leaves the tree alone, and demands that a test fails.
// Run it as scripts/mutate.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
)

func main() {
	search := flag.Bool("search", false, "ignore the recorded witnesses, and look for new ones")
	seeds := flag.Int("seeds", 300, "how many simulator seeds a search tries")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: scripts/mutate [-search] [-seeds N] [REGEXP of names]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(flag.Arg(0), *search, *seeds); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(pattern string, search bool, seeds int) error {
	chosen, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	sound := &tree{dir: dir, name: "sound"}

	var total, bySimulator, missed int
	for _, m := range mutations() {
		if !chosen.MatchString(m.name) {
			continue
		}
		if search {
			m.witness = witness{}
		}
		caught, complaint, err := m.try(sound, seeds)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		total++
		if caught == (witness{}) {
			missed++
			fmt.Printf("MISSED  %s\n", m.name)
			continue
		}
		if caught.pkg == simulator {
			bySimulator++
		}
		fmt.Printf("caught  %s\n        by %v: %.130s\n", m.name, caught, complaint)
	}
	fmt.Printf("total: %d mutations, %d caught by the simulator, %d by a package's own tests, %d missed\n",
		total, bySimulator, total-bySimulator-missed, missed)
	switch {
	case total == 0:
		return fmt.Errorf("no mutation's name matches %q: they are in internal/mutate/table.go", pattern)
	case missed > 0:
		return fmt.Errorf("%d went unnoticed: try more -seeds, or add a test", missed)
	}
	return nil
}
