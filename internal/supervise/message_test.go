package supervise

import (
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"
)

var everyField = message{
	kind: orderStart, ticket: "t", args: []string{"a", "", "\xff"}, env: []string{"A=b"}, grace: time.Second,
	leftovers: StopLeftovers, signal: syscall.SIGHUP, group: 7, status: 3, lingering: true, text: "why",
}

func TestMessageSurvivesEncoding(t *testing.T) {
	got, err := parseMessage(everyField.append(nil))
	if err != nil || !reflect.DeepEqual(got, everyField) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(everyField.append(nil))
	f.Add([]byte{1, 0, 200})
	f.Fuzz(func(t *testing.T, b []byte) {
		m, err := parseMessage(b)
		if err != nil {
			return
		}
		if again, err := parseMessage(m.append(nil)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func TestEnvironmentSetsAndRemoves(t *testing.T) {
	t.Setenv("SET", "old")
	t.Setenv("GONE", "old")
	t.Setenv("GONE_NOT", "kept")
	env := environment([]string{"SET=a=b", "GONE"})
	for entry, want := range map[string]bool{"SET=a=b": true, "SET=old": false, "GONE=old": false, "GONE": false, "GONE_NOT=kept": true} {
		if slices.Contains(env, entry) != want {
			t.Errorf("has %s: %v", entry, !want)
		}
	}
}
