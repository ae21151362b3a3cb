package engine

import (
	"reflect"
	"testing"

	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

var oldKey, newKey, otherKey = wire.Key{1}, wire.Key{2}, wire.Key{3}

func storedAt(stage keyStage) []byte {
	k := keyring{Send: oldKey}
	k.advance(stage, newKey)
	return k.encode()
}

func TestWhichKeysAPeerStartsWith(t *testing.T) {
	for _, c := range []struct {
		stage keyStage
		given wire.Key
		want  wire.Keyring
	}{
		{acceptNew, oldKey, wire.Keyring{Send: oldKey, Accept: []wire.Key{newKey}}},
		{acceptNew, newKey, wire.Keyring{Send: newKey}},
		{sendNew, oldKey, wire.Keyring{Send: newKey, Accept: []wire.Key{oldKey}}},
		{dropOld, oldKey, wire.Keyring{Send: newKey}},
		{dropOld, otherKey, wire.Keyring{Send: otherKey}},
	} {
		got, rest, err := loadKeys(c.given, []roster.Record{{Key: "other"}, {Key: keysRecord, Value: storedAt(c.stage)}})
		if err != nil || len(rest) != 1 || !reflect.DeepEqual(got.Keyring, c.want) {
			t.Errorf("stage %d, given key %d: sends with %d, accepts %d more: %v", c.stage, c.given[0], got.Send[0], len(got.Accept), err)
		}
	}
}

func FuzzDecodeKeyring(f *testing.F) {
	f.Add(storedAt(sendNew))
	f.Fuzz(func(t *testing.T, b []byte) {
		if k, err := decodeKeyring(b); err == nil {
			if again, err := decodeKeyring(k.encode()); err != nil || !reflect.DeepEqual(again, k) {
				t.Errorf("%x changed on its way through: %v", b, err)
			}
		}
	})
}

func FuzzDecodeKeyMessage(f *testing.F) {
	f.Add(keyMessage{fence: 9, stage: sendNew, key: newKey}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := decodeKeyMessage(b); err == nil {
			if again, err := decodeKeyMessage(m.encode()); err != nil || again != m {
				t.Errorf("%x changed on its way through: %v", b, err)
			}
		}
	})
}
