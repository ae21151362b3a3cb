// Package labtest ties a lab to a test.
package labtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/peer/peer/internal/lab"
)

var (
	check = sync.OnceValue(lab.Check)
	built struct {
		sync.Once
		dir, path string
		err       error
	}
)

// New makes a lab that ends with the test. Where there can be none the test is
// skipped, or fails if CI is "true". A process that panics or races fails the
// test, and a test that fails shows what its processes said.
func New(t testing.TB, config lab.Config) *lab.Lab {
	t.Helper()
	if err := check(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI must be able to make test hosts: %v", err)
		}
		t.Skipf("this test needs root, iproute2 and nftables on Linux: %v", err)
	}
	l, err := lab.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		report(t, l.Processes())
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func report(t testing.TB, processes []*lab.Process) {
	const maxShown = 6000 // bytes of one process's output
	for _, p := range processes {
		for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
			if _, rest, found := strings.Cut(p.Stderr(), sign); found {
				t.Errorf("%v:\n%s%s", p, sign, rest[:min(len(rest), maxShown)])
			}
		}
	}
	if !t.Failed() {
		return
	}
	// Polling leaves many processes that all say the same.
	seen := map[string]bool{}
	for _, p := range processes {
		said := p.Stderr()
		entry := fmt.Sprintf("%v\n%s", p, said[max(0, len(said)-maxShown):])
		if said != "" && !seen[entry] {
			seen[entry] = true
			t.Log(p.Started.Format("15:04:05.000"), entry)
		}
	}
}

// Binary builds the peer command, once. TestMain must call RemoveBinary at the end.
func Binary(t testing.TB) string {
	t.Helper()
	built.Do(func() { built.err = build() })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.path
}

func build() (err error) {
	if err := dependOnSources(); err != nil {
		return err
	}
	if built.dir, err = os.MkdirTemp("", "lab-build"); err != nil {
		return err
	}
	built.path, err = lab.Build(built.dir)
	return err
}

// dependOnSources lists the module's directories. `go test` reuses a result
// until something that the test itself read has changed, and it cannot see
// what `go build` reads.
func dependOnSources() error {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
}

// RemoveBinary removes what Binary built.
func RemoveBinary() { os.RemoveAll(built.dir) }
