package mutextest

import (
	"testing"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/transcript"
)

// Transcripts plays the same short stories on any algorithm, with three
// members, and compares them with testdata/ALGORITHM.txt.
func Transcripts(t *testing.T, algorithm string, build Build) {
	const name = "printer"
	log := &transcript.Log{}
	var c *Cluster
	story := func(title string, run func()) {
		c.Log, c.Sent = log, 0
		log.Printf("# %s", title)
		run()
		c.Drain()
		log.Printf("= %d messages\n", c.Sent)
	}
	hold := func(member ids.Member, mode ids.Mode) {
		c.Lock(member, name, mode)
		c.Settle()
	}

	c = NewCluster(t, build, 3)
	story("One entry", func() { hold(1, ids.Exclusive) })
	story("The same member again", func() { hold(1, ids.Exclusive) })

	c = NewCluster(t, build, 3)
	story("Two at once", func() {
		c.Lock(1, name, ids.Exclusive)
		c.Lock(2, name, ids.Exclusive)
	})

	c = NewCluster(t, build, 3)
	story("Two tries at once", func() {
		c.Try(1, name, ids.Exclusive)
		c.Try(2, name, ids.Exclusive)
	})

	c = NewCluster(t, build, 3)
	story("Two readers, a writer, and a reader behind it", func() {
		hold(1, ids.Shared)
		hold(2, ids.Shared)
		hold(3, ids.Exclusive)
		c.Advance(1, 10)
		hold(1, ids.Shared)
	})

	c = NewCluster(t, build, 3)
	story("The coordinator dies while one holds and one waits", func() {
		hold(1, ids.Exclusive)
		hold(2, ids.Exclusive)
		c.ChangeView(2, 1, 2)
	})
	log.Check(t, algorithm)
}
