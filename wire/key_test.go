package wire

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestParseKeyTakesFilesAsPeopleSaveThem(t *testing.T) {
	key := NewKey()
	for _, form := range []string{"%s", "%s\n", "%s\r\n", "\ufeff%s\r\n", "\n\r\n \t%s  \n\n"} {
		if got, err := ParseKey(fmt.Appendf(nil, form, key.Text())); err != nil || got != key {
			t.Errorf("form %q: wrong key, or error %v", form, err)
		}
	}
}

func TestParseKeyNamesCauseAndNextStep(t *testing.T) {
	good := NewKey().Text()
	for text, cause := range map[string]string{
		" \r\n":              "empty",
		good + "\n" + good:   "more than one line",
		good[:40]:            "40 characters",
		"!" + good[1:]:       "base64",
		good[:43] + "A":      "32 bytes",
		"\xff\xfe" + good:    "UTF-16",
		(Key{}).Text() + " ": "all zeros",
	} {
		_, err := ParseKey([]byte(text))
		got := fmt.Sprint(err)
		if !strings.Contains(got, cause) || !strings.Contains(got, "peer keygen") || strings.Contains(got, good[1:9]) {
			t.Errorf("want %q and the next step without the key, got: %s", cause, got)
		}
	}
}

func TestKeyIsHiddenWhenPrinted(t *testing.T) {
	show := func(k Key) string {
		var out bytes.Buffer
		ring := Keyring{Send: k, Accept: []Key{k}}
		fmt.Fprintf(&out, "%v %s %x %d %#v %+v", k, k, k, k, ring, ring)
		noTime := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		}}
		slog.New(slog.NewJSONHandler(&out, noTime)).Info("", "key", k, "ring", ring)
		return out.String()
	}
	if a, b := show(NewKey()), show(NewKey()); a != b {
		t.Fatalf("output depends on the key: %s", a)
	}
}

func TestEnvelopeTellsWhyItCannotOpen(t *testing.T) {
	ours, theirs := NewEnvelope(testKeys), NewEnvelope(Keyring{Send: Key{2}})
	packet := ours.Seal(nil, 9, []byte("beacon"))
	if kind, plain, err := ours.Open([]byte("a "), packet); kind != 9 || string(plain) != "a beacon" || err != nil {
		t.Fatalf("Open = %d, %q, %v", kind, plain, err)
	}
	if len(packet) != len("beacon")+EnvelopeOverhead || !ForDiscovery(packet) || bytes.Equal(packet, ours.Seal(nil, 9, []byte("beacon"))) {
		t.Fatalf("packet %x has the wrong size or type, or is not salted", packet)
	}
	if _, _, err := theirs.Open(nil, packet); !errors.Is(err, ErrOtherKey) {
		t.Errorf("another key: %v", err)
	}
	theirs.SetKeys(Keyring{Send: Key{2}, Accept: []Key{testKeys.Send}})
	if _, _, err := theirs.Open(nil, packet); err != nil {
		t.Errorf("an accepted key: %v", err)
	}
	if _, _, err := ours.Open(nil, append([]byte{0x29}, packet[1:]...)); !errors.Is(err, ErrOtherVersion) {
		t.Errorf("another version: %v", err)
	}
	if _, _, err := ours.Open(nil, bytes.Repeat([]byte("junk"), 20)); !errors.Is(err, ErrJunk) {
		t.Errorf("junk: %v", err)
	}
	for i := range packet {
		damaged := bytes.Clone(packet)
		damaged[i] ^= 1
		for _, bad := range [][]byte{damaged, packet[:i]} {
			if _, _, err := ours.Open(nil, bad); err == nil {
				t.Errorf("opened a packet changed or cut at byte %d", i)
			}
		}
	}
}
