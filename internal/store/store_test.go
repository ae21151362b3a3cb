package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// sample fills several pages.
func sample() (records []roster.Record) {
	for i := range 100 {
		records = append(records, roster.Record{Key: fmt.Sprintf("key%03d", i), Value: bytes.Repeat([]byte{byte(i)}, i)})
	}
	return records
}

// used makes a closed directory that holds the sample.
func used(t *testing.T) (string, ids.Node) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	s := open(t, dir)
	must(t, s.Save(sample()))
	must(t, s.Close())
	return dir, s.Node()
}

func wantOriginal(t *testing.T, dir string, node ids.Node) {
	t.Helper()
	s := open(t, dir)
	if s.Node() != node || s.Copied() || !reflect.DeepEqual(s.Records(), sample()) {
		t.Fatalf("node %v, copied %v, %d records; want the original %v", s.Node(), s.Copied(), len(s.Records()), node)
	}
	must(t, s.Close())
}

func wantCopy(t *testing.T, dir string, original ids.Node) {
	t.Helper()
	s := open(t, dir)
	if s.Node() == original || !s.Copied() || len(s.Records()) != 0 {
		t.Fatalf("node %v, copied %v, %d records; want a new node", s.Node(), s.Copied(), len(s.Records()))
	}
	must(t, s.Save(sample()))
	must(t, s.Close())
	wantOriginal(t, dir, s.Node())
}

// wantRefusal opens twice, since a refusal must not clear the way for a fresh start.
func wantRefusal(t *testing.T, dir, words string) {
	t.Helper()
	for range 2 {
		s, err := Open(dir)
		if err == nil {
			s.Close()
			t.Fatalf("opened; want an error with %q", words)
		}
		if text := err.Error(); !strings.Contains(text, words) || !strings.Contains(text, dir) || strings.Contains(text, "\n") {
			t.Fatalf("error %q; want one line with %q and the directory", text, words)
		}
	}
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func TestBatchesApplyInOrderAndSurviveRestarts(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	if s.Node() == 0 || s.Copied() || len(s.Records()) != 0 {
		t.Fatalf("a new store is node %v, copied %v, with %v", s.Node(), s.Copied(), s.Records())
	}
	must(t, s.Save([]roster.Record{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte("2")}, {Key: "a", Value: []byte("3")}}))
	must(t, s.Save([]roster.Record{{Key: "b"}, {Key: "never"}, {Key: "empty", Value: []byte{}}, {Key: "empty", Value: []byte{}}}))
	if s.Save([]roster.Record{{Key: "a"}, {Key: "", Value: []byte("no key")}}) == nil {
		t.Fatal("saved a record with no key")
	}
	node := s.Node()
	for range 2 {
		must(t, s.Close())
		s = open(t, dir)
		want := []roster.Record{{Key: "a", Value: []byte("3")}, {Key: "empty", Value: []byte{}}}
		if s.Node() != node || !reflect.DeepEqual(s.Records(), want) {
			t.Fatalf("node %v with %v; want %v with %v", s.Node(), s.Records(), node, want)
		}
	}
}

func TestFilesArePrivate(t *testing.T) {
	dir, _ := used(t)
	for _, name := range []string{".", stateName, markerName} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestDirectoryInUseIsRefused(t *testing.T) {
	dir, node := used(t)
	s := open(t, dir)
	wantRefusal(t, dir, "in use by another peer")
	must(t, s.Close())
	wantOriginal(t, dir, node)
}

func TestFileInPlaceOfDirectoryIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o600))
	wantRefusal(t, path, "not a directory")
}

func TestCopyIsANewNode(t *testing.T) {
	for name, script := range map[string]string{
		"cp":         "cp -a data copy",
		"tar":        "mkdir copy; tar -C data -cf - . | tar -C copy -xpf -",
		"hard links": "mkdir copy; ln data/* copy",
		"state only": "mkdir copy; cp -p data/state.db copy",
	} {
		t.Run(name, func(t *testing.T) {
			dir, node := used(t)
			shell(t, filepath.Dir(dir), script)
			wantOriginal(t, dir, node)
			wantCopy(t, filepath.Join(dir, "../copy"), node)
			wantOriginal(t, dir, node)
		})
	}
}

func TestRestoredBackupIsANewNode(t *testing.T) {
	for name, restore := range map[string]string{
		"after removal": "rm -r data; cp -a backup data",
		"in place":      "cat backup/state.db > data/state.db",
	} {
		t.Run(name, func(t *testing.T) {
			dir, node := used(t)
			shell(t, filepath.Dir(dir), "cp -a data backup")
			wantOriginal(t, dir, node)
			shell(t, filepath.Dir(dir), restore)
			wantCopy(t, dir, node)
		})
	}
}

func TestOriginalKeepsItsIdentity(t *testing.T) {
	for name, script := range map[string]string{
		"renamed":        "mv data moved",
		"behind a link":  "ln -s data moved",
		"modes changed":  "chmod -R g+r data; touch data/*; mv data moved",
		"marker removed": "rm data/README; mv data moved",
		"stale draft":    "echo junk > data/state.db.new; mv data moved",
	} {
		t.Run(name, func(t *testing.T) {
			dir, node := used(t)
			shell(t, filepath.Dir(dir), script)
			wantOriginal(t, filepath.Join(dir, "../moved"), node)
		})
	}
}

func TestOriginUsesTheTraitsThatBothReadingsHave(t *testing.T) {
	at := func(born int64, generation uint64, marker int64) origin {
		return origin{State: inode{Number: 12, Born: born, Generation: generation}, Dir: 11, MarkerChanged: marker}
	}
	for _, c := range []struct {
		name      string
		then, now origin
		same      bool
	}{
		{"inode reused", at(5, 0, 1), at(6, 0, 1), false},
		{"inode reused within a clock tick", at(5, 7, 1), at(5, 8, 1), false},
		{"birth time hidden by a sandbox", at(5, 7, 1), at(0, 7, 2), true},
		{"generation hidden by an overlay", at(5, 7, 1), at(5, 0, 2), true},
		{"no birth time, copied", at(0, 7, 1), at(0, 8, 1), false},
		{"neither, untouched", at(0, 0, 1), at(0, 0, 1), true},
		{"neither, copied", at(0, 0, 1), at(0, 0, 2), false},
	} {
		if got := c.then.same(c.now); got != c.same {
			t.Errorf("%s: same = %v", c.name, got)
		}
	}
}

func TestInterruptedFirstStartIsFinished(t *testing.T) {
	for _, script := range []string{": > state.db.new", ": > state.db.new; : > README", "echo half > state.db.new; : > README"} {
		dir := t.TempDir()
		shell(t, dir, script)
		if s := open(t, dir); s.Node() == 0 || s.Copied() {
			t.Errorf("after %q: node %v, copied %v", script, s.Node(), s.Copied())
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	page := os.Getpagesize()
	blank := func(n int) string {
		return fmt.Sprintf("dd if=/dev/zero of=state.db conv=notrunc count=1 bs=%d seek=%d", page, n)
	}
	for name, script := range map[string]string{
		"missing":          "rm state.db",
		"emptied":          ": > state.db",
		"overwritten":      "yes | head -c 65536 > state.db",
		"truncated":        fmt.Sprintf("dd if=/dev/null of=state.db bs=%d seek=3", page),
		"first meta page":  blank(0),
		"second meta page": blank(1),
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := used(t)
			shell(t, dir, script)
			wantRefusal(t, dir, "is damaged")
		})
	}
}

func TestLostRecordIsRefused(t *testing.T) {
	dir, _ := used(t)
	edit(t, dir, func(tx *bolt.Tx) error { return tx.Bucket([]byte(recordsBucket)).Delete([]byte("key050")) })
	wantRefusal(t, dir, "fails its checksum")
}

func TestPageThatLeadsToItselfIsRefused(t *testing.T) {
	dir, _ := used(t)
	var root int64
	edit(t, dir, func(tx *bolt.Tx) error {
		root = int64(tx.Bucket([]byte(recordsBucket)).Root())
		return nil
	})
	f, err := os.OpenFile(filepath.Join(dir, stateName), os.O_WRONLY, 0)
	must(t, err)
	const firstChild = 24
	_, err = f.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(root)), root*int64(os.Getpagesize())+firstChild)
	must(t, errors.Join(err, f.Close()))
	wantRefusal(t, dir, "broken page")
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir, _ := used(t)
	edit(t, dir, func(tx *bolt.Tx) error { return putRecords(tx, header{Format: format + 1}, nil) })
	wantRefusal(t, dir, "upgrade peer")
}

func edit(t *testing.T, dir string, change func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(filepath.Join(dir, stateName), 0, nil)
	must(t, err)
	must(t, errors.Join(db.Update(change), db.Close()))
}

func TestAlteredByteIsHarmlessOrRefused(t *testing.T) {
	dir, node := used(t)
	path := filepath.Join(dir, stateName)
	good, err := os.ReadFile(path)
	must(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer f.Close()
	random := rand.New(rand.NewPCG(1, 2))
	refused := 0
	for range 2000 {
		// Page headers and element tables are where bbolt is most trusting.
		at := random.IntN(len(good)/os.Getpagesize())*os.Getpagesize() + random.IntN(1<<random.IntN(13))
		_, err = f.WriteAt([]byte{good[at] ^ 1<<random.IntN(8)}, int64(at))
		must(t, err)
		err := readState(path, func(tx *bolt.Tx, h header) error {
			records, err := readRecords(tx, h)
			if err == nil && (h.Node != node || !reflect.DeepEqual(records, sample())) {
				t.Errorf("byte %d: read wrong state without an error", at)
			}
			return err
		})
		if _, ok := errors.AsType[damage](err); ok {
			refused++
		} else if err != nil {
			t.Errorf("byte %d: %v is not reported as damage", at, err)
		}
		_, err = f.WriteAt(good[at:at+1], int64(at))
		must(t, err)
	}
	if refused == 0 {
		t.Error("no alteration was noticed")
	}
}

func FuzzDecodeHeader(f *testing.F) {
	f.Add(header{Format: format, Node: 1, Sum: 2}.encode())
	f.Add(header{Format: format + 1}.encode())
	f.Add([]byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, b []byte) {
		if h, err := decodeHeader(b); err == nil && !bytes.Equal(h.encode(), b) {
			t.Errorf("%x decodes to %+v", b, h)
		}
	})
}
