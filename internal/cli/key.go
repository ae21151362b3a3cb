package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// maxSmallFile is far more than a key or the settings need, and stops at once on /dev/zero.
const maxSmallFile = 64 << 10

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name:      "keygen",
		Usage:     "print a new cluster key",
		UsageText: "peer keygen > FILE",
		Description: `Machines that share a key form one cluster. Whoever has the key can join it.
If stdout is a file, that file is made private to its owner.

Examples:
  peer keygen > cluster.key
  scp -p cluster.key other-machine:`,
		Action: func(_ context.Context, c *cli.Command) error {
			if _, err := operands(c); err != nil {
				return err
			}
			return printKey(peer.NewKey())
		},
	}
}

func printKey(key peer.Key) error {
	// The shell made the file, with a umask that usually lets everyone read it.
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
		if err := os.Stdout.Chmod(info.Mode().Perm() &^ 0o077); err != nil {
			notef("others may be able to read the key (%v): run chmod 600 on the file", err)
		}
	}
	_, err := fmt.Println(key.Text())
	return err
}

// loadKey reads the key from the file at path, or else from PEER_KEY.
func loadKey(path string, log *slog.Logger) (peer.Key, error) {
	source, text := "PEER_KEY", []byte(os.Getenv("PEER_KEY"))
	switch _, notAKey := peer.ParseKey([]byte(path)); {
	case notAKey == nil:
		return peer.Key{}, usageErrorf("--key-file takes a path, not the key itself: save the key in a file, or set PEER_KEY")
	case path == "" && len(text) == 0:
		return peer.Key{}, usageErrorf("no cluster key: run 'peer keygen > cluster.key' once, then give --key-file cluster.key (or set PEER_KEY)")
	case path == "":
		return parseKey(source, text)
	}
	text, mode, err := readSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return peer.Key{}, usageErrorf("the key file %s does not exist: copy it from another machine, or make the first with 'peer keygen'", path)
	}
	if err != nil {
		return peer.Key{}, usageErrorf("cannot read the key file (%w): give --key-file a file that this user can read", err)
	}
	key, err := parseKey("the key file "+path, text)
	if err == nil && mode.IsRegular() && mode.Perm()&0o004 != 0 {
		log.Warn("every user of this machine can read the key file, and so join the cluster: run chmod 600 on it", "file", path)
	}
	return key, err
}

func parseKey(source string, text []byte) (peer.Key, error) {
	key, err := peer.ParseKey(text)
	if err != nil {
		return key, usageErrorf("%s: %w", source, err)
	}
	return key, nil
}

func readSmallFile(path string) ([]byte, fs.FileMode, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxSmallFile))
	return text, info.Mode(), err
}
