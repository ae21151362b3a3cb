package cli

import (
	"strings"
	"testing"
)

func TestManPageHasEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	page := newMachine(t).ok("man")
	for _, command := range newApp().VisibleCommands() {
		_, section, _ := strings.Cut(page, ".SS "+roff("peer "+command.Name)+"\n")
		section, _, _ = strings.Cut(section, "\n.SS ")
		mustContain(t, section, roff(command.Usage))
		for _, flag := range command.Flags {
			mustContain(t, section, `\-\-`+strings.ReplaceAll(flag.Names()[0], "-", `\-`))
		}
	}
	mustContain(t, page, `peer policy set \(aqjob\-*\(aq central`)
}
