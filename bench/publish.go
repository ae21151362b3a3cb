package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/peer/peer/bench/report"
)

// Paths are from the top of the repository, where scripts/bench runs this program.
const (
	documentPath = "docs/benchmarks.md"
	chartPath    = "docs/benchmarks.svg"
)

// describeMachine names the hardware and the versions.
func describeMachine() string {
	find := func(pattern string, command ...string) string {
		out, _ := exec.Command(command[0], command[1:]...).CombinedOutput() // a failure finds nothing
		if match := regexp.MustCompile(pattern).FindSubmatch(out); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	const version = `(\d+\.\d+\.\d+)`
	return fmt.Sprintf("%d cores (%s), Linux %s, %s; Redis %s, etcd %s, ZooKeeper %s, keepalived %s.",
		runtime.NumCPU(), find(`Model name: *(.*)`, "env", "LC_ALL=C", "lscpu"), find(version, "uname", "-r"), runtime.Version(),
		find(version, "redis-server", "--version"), find(version, "etcd", "--version"),
		find(version, "dpkg-query", "--show", "zookeeper"), find(version, "keepalived", "--version"))
}

// publish replaces a section of the document with this run's tables.
func (r *run) publish(section, machine string) error {
	if r.text == "" {
		return nil
	}
	document, err := os.ReadFile(documentPath)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s`scripts/bench %s --rounds %d --duration %v` on %s", r.text, section, r.rounds, r.duration, machine)
	if r.chart != "" {
		if err := os.WriteFile(chartPath, []byte(r.chart), 0o644); err != nil {
			return err
		}
		text = fmt.Sprintf("![Bars of the next table](%s)\n\n%s", strings.TrimPrefix(chartPath, "docs/"), text)
	}
	updated, err := report.Splice(string(document), section, text)
	if err != nil {
		return fmt.Errorf("%s: %w", documentPath, err)
	}
	return os.WriteFile(documentPath, []byte(updated), 0o644)
}
