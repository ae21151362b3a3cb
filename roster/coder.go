package roster

import "github.com/peer/peer/internal/codec"

// coder walks a value's fields to write them or to read them, so that each
// layout is spelled out once.
type coder struct {
	reading bool
	in      codec.Reader
	out     []byte
}

// coded is anything that is sent or stored.
type coded interface{ code(c *coder) }

func encode(b []byte, v coded) []byte {
	c := coder{out: b}
	v.code(&c)
	return c.out
}

// decode fills v, which keeps no reference to b.
func decode(b []byte, v coded) error {
	c := coder{reading: true, in: codec.NewReader(b)}
	v.code(&c)
	return c.in.Done()
}

// require marks what is being read as malformed unless ok.
func (c *coder) require(ok bool) {
	if c.reading && !ok {
		c.in.Fail()
	}
}

func field[T any](c *coder, v *T, read func(*codec.Reader) T, write func([]byte, T) []byte) {
	if c.reading {
		*v = read(&c.in)
	} else {
		c.out = write(c.out, *v)
	}
}

func codeUint[T codec.Unsigned](c *coder, v *T) {
	field(c, v, (*codec.Reader).Uint[T], codec.AppendUint[T])
}
func codeInt[T codec.Signed](c *coder, v *T) { field(c, v, (*codec.Reader).Int[T], codec.AppendInt[T]) }
func codeID[T ~uint64](c *coder, v *T)       { field(c, v, (*codec.Reader).ID[T], codec.AppendID[T]) }
func codeBool(c *coder, v *bool)             { field(c, v, (*codec.Reader).Bool, codec.AppendBool) }
func codeText(c *coder, v *string)           { field(c, v, (*codec.Reader).Text, codec.AppendText[string]) }

func codeBytes(c *coder, v *[]byte) {
	field(c, v, func(r *codec.Reader) []byte { return append([]byte(nil), r.Bytes()...) }, codec.AppendText[[]byte])
}

func codeList[T any](c *coder, list *[]T, item func(*coder, *T)) {
	if !c.reading {
		c.out = codec.AppendLen(c.out, len(*list))
		for i := range *list {
			item(c, &(*list)[i])
		}
		return
	}
	var zero T
	for i, n := 0, c.in.Len(); i < n && c.in.Err() == nil; i++ {
		*list = append(*list, zero)
		item(c, &(*list)[i])
	}
}
