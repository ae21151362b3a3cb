package main

import (
	"os"
	"strings"
	"testing"

	"github.com/peer/peer/bench/report"
)

func TestSectionsAndFlagsMix(t *testing.T) {
	o, err := parseOptions(strings.Fields("wide --system dial,redis links --rounds 2"))
	if err != nil {
		t.Fatal(err)
	}
	if len(o.sections) != 2 || o.sections[1].name != "links" || o.rounds != 2 {
		t.Errorf("got %+v", o)
	}
	if !o.systems.has("peer", "dial") || o.systems.has("peer", "open") || !o.workloads.has("same") {
		t.Errorf("the filters are %v and %v", o.systems, o.workloads)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, line := range []string{"mian", "--system reddis", "--rounds -1", "--write --workload same", "--write --profile p"} {
		if _, err := parseOptions(strings.Fields(line)); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}

func TestTheDocumentHasAPlaceForEachSection(t *testing.T) {
	document, err := os.ReadFile("../" + documentPath)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sections() {
		if _, err := report.Splice(string(document), s.name, ""); err != nil {
			t.Error(err)
		}
	}
}
