package codec

import (
	"bytes"
	"errors"
	"testing"
)

type fields struct {
	small uint16
	delta int32
	id    uint64
	text  string
	flag  bool
}

func (f fields) encode() []byte {
	return AppendBool(AppendText(AppendID(AppendInt(AppendUint(nil, f.small), f.delta), f.id), f.text), f.flag)
}

func decode(b []byte) (fields, error) {
	r := NewReader(b)
	f := fields{r.Uint[uint16](), r.Int[int32](), r.ID[uint64](), r.Text(), r.Bool()}
	return f, r.Done()
}

var sample = fields{65535, -1 << 31, 1<<63 + 5, "printer", true}

func TestOnlyTheWholeMessageDecodes(t *testing.T) {
	whole := sample.encode()
	if got, err := decode(whole); err != nil || got != sample {
		t.Fatalf("got %+v, %v", got, err)
	}
	bad := [][]byte{append(bytes.Clone(whole), 0), append(AppendUint(nil, uint32(65536)), whole[3:]...)}
	for n := range whole {
		bad = append(bad, whole[:n])
	}
	for _, b := range bad {
		if _, err := decode(b); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x: got %v", b, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(sample.encode())
	f.Add(bytes.Repeat([]byte{0xff}, 20))
	f.Fuzz(func(t *testing.T, b []byte) {
		if first, err := decode(b); err == nil {
			if again, err := decode(first.encode()); err != nil || again != first {
				t.Errorf("%+v became %+v, %v", first, again, err)
			}
		}
	})
}
