package e2e

import (
	"flag"
	"testing"

	"github.com/peer/peer/internal/lab/labtest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more run at once than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	defer labtest.RemoveBinary()
	m.Run()
}
