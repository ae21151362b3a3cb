package main

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

func TestEveryMutationStillApplies(t *testing.T) {
	for _, m := range mutations() {
		source, err := m.apply(root)
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), m.file, source, parser.SkipObjectResolution)
		}
		if err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
		if !exists(t, m.witness) {
			t.Errorf("%s: there is no %v: scripts/mutate -search finds another", m.name, m.witness)
		}
	}
}

func exists(t *testing.T, w witness) bool {
	if w.test == "" {
		return false
	}
	files, err := filepath.Glob(filepath.Join(root, w.pkg, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(source), "func "+w.test+"(") {
			return true
		}
	}
	return false
}
