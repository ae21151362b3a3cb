package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// Build compiles the peer command into dir and returns its path. It has the
// race detector if the calling program does.
func Build(dir string) (string, error) {
	path := filepath.Join(dir, "peer")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = append(cmd.Args, "-race")
	}
	cmd.Args = append(cmd.Args, "github.com/peer/peer/cmd/peer")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building peer: %w\n%s", err, out)
	}
	return path, nil
}
