package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const simulator = "internal/sim"

// mutation replaces the one occurrence of a text in a file.
type mutation struct {
	name, file, old, broken string
	// witness caught it last time, and is tried first.
	witness witness
}

// witness is a run of tests: a package's that match test, or some of the simulator's seeds.
type witness struct {
	pkg, test    string
	first, seeds int
}

func seed(n int) witness            { return witness{pkg: simulator, test: "TestSeeds", first: n, seeds: 1} }
func test(pkg, name string) witness { return witness{pkg: pkg, test: name} }

// String is the witness as the table has it.
func (w witness) String() string {
	if w.seeds > 0 {
		return fmt.Sprintf("seed(%d)", w.first)
	}
	return fmt.Sprintf("test(%q, %q)", w.pkg, w.test)
}

func (m mutation) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once: update internal/mutate/table.go", m.file, m.old, n)
	}
	return strings.Replace(string(source), m.old, m.broken, 1), nil
}

// try returns the first test that fails with the mutation and passes without it.
func (m mutation) try(sound *tree, seeds int) (caught witness, complaint string, err error) {
	mutant, err := m.plant(sound.dir)
	if err != nil {
		return witness{}, "", err
	}
	searches := []witness{{pkg: simulator, test: "TestSeeds", first: 1, seeds: seeds}, test(simulator, "Test.*"), test(path.Dir(m.file), "Test.*")}
	if m.witness != (witness{}) {
		searches = append([]witness{m.witness}, searches...)
	}
	for _, search := range searches {
		caught, complaint, err := mutant.run(search)
		if err != nil {
			return witness{}, "", err
		}
		if caught == (witness{}) {
			continue
		}
		failed, why, err := sound.run(caught)
		if err == nil && failed != (witness{}) {
			err = fmt.Errorf("%v fails with no mutation: %s", failed, why)
		}
		return caught, complaint, err
	}
	return witness{}, "", nil
}

// tree is the source, sound or mutated, and the test programs built from it.
type tree struct {
	dir, name string
	overlay   string
	programs  map[string]string
}

func (m mutation) plant(dir string) (*tree, error) {
	source, err := m.apply(".")
	if err != nil {
		return nil, err
	}
	t := &tree{dir: dir, name: "mutant", overlay: filepath.Join(dir, "overlay.json")}
	file := filepath.Join(dir, "mutant.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: file}})
	return t, errors.Join(err, os.WriteFile(file, []byte(source), 0o600), os.WriteFile(t.overlay, overlay, 0o600))
}

func (t *tree) build(pkg string) (program string, err error) {
	if t.programs[pkg] != "" {
		return t.programs[pkg], nil
	}
	program = filepath.Join(t.dir, t.name+"-"+path.Base(pkg))
	build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay="+t.overlay, "-o", program, "./"+pkg)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	if t.programs == nil {
		t.programs = map[string]string{}
	}
	t.programs[pkg] = program
	return program, nil
}

// run stops at the first failure, and returns the one test or seed that failed.
func (t *tree) run(w witness) (failed witness, complaint string, err error) {
	program, err := t.build(w.pkg)
	if err != nil {
		return witness{}, "", err
	}
	cmd := exec.Command(program, "-test.failfast", "-test.timeout=30m", "-test.cpu=1", "-test.run=^"+w.test+"$")
	if w.seeds > 0 {
		cmd.Args = append(cmd.Args, "-failures=1", fmt.Sprint("-from=", w.first), fmt.Sprint("-seeds=", w.seeds))
	} else {
		cmd.Args = append(cmd.Args, "-test.skip=^TestSeeds$|Million")
	}
	cmd.Dir = w.pkg
	out, err := cmd.CombinedOutput()
	if err == nil {
		return witness{}, "", nil
	}
	if found := regexp.MustCompile(`: seed (\d+): (.*)`).FindSubmatch(out); found != nil && w.seeds > 0 {
		n, err := strconv.Atoi(string(found[1]))
		return seed(n), string(found[2]), err
	}
	name := regexp.MustCompile(`(?m)^--- FAIL: (\w+)`).FindSubmatch(out)
	if name == nil {
		return witness{}, "", fmt.Errorf("%v: %w\n%s", w, err, out)
	}
	for _, found := range regexp.MustCompile(`(?m)^(?:\s+\w+\.go:\d+: |panic: )(.*)`).FindAllSubmatch(out, -1) {
		complaint = string(found[1])
	}
	return test(w.pkg, string(name[1])), complaint, nil
}
