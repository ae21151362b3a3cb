package wire

import (
	"crypto/cipher"
	"encoding/binary"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// linkEnd identifies one side of a link until that side forgets it.
type linkEnd struct {
	session ids.Session
	number  uint32 // rises with each link that the session makes
	salt    [saltSize]byte
}

func (end linkEnd) append(dst []byte) []byte {
	dst = codec.AppendID(dst, end.session)
	dst = binary.BigEndian.AppendUint32(dst, end.number)
	return append(dst, end.salt[:]...)
}

// linkCipher seals and opens the packets between two ends. No pair of ends is
// ever set up twice, and the counter runs on through changes of the keyring, so
// no nonce is used twice under a key.
type linkCipher struct {
	local, remote linkEnd
	sealer        cipher.AEAD
	openers       []cipher.AEAD // one for each key of the ring
	counter       uint64
	replay        replayWindow
	nonce         [nonceSize]byte // here so that it is not allocated for each packet
}

// arrival says where an authentic packet stands among those of its link.
type arrival struct {
	fresh  bool // it has not been seen before
	newest bool // no later one has been seen
}

func (c *linkCipher) setKeys(keys []Key) {
	outward := c.remote.append(c.local.append(nil))
	inward := c.local.append(c.remote.append(nil))
	c.sealer = keys[0].derive(outward, "link").aead()
	c.openers = make([]cipher.AEAD, len(keys))
	for i, k := range keys {
		c.openers[i] = k.derive(inward, "link").aead()
	}
}

func (c *linkCipher) nonceFor(counter uint64) []byte {
	binary.BigEndian.PutUint64(c.nonce[nonceSize-8:], counter)
	return c.nonce[:]
}

// seal writes a packet over buffer.
func (c *linkCipher) seal(buffer []byte, kind uint8, plain []byte) []byte {
	header := append(buffer[:0], firstByte(kind))
	header = binary.BigEndian.AppendUint32(header, c.remote.number)
	header = binary.BigEndian.AppendUint32(header, uint32(c.counter))
	nonce := c.nonceFor(c.counter)
	c.counter++
	return c.sealer.Seal(header, nonce, plain, header)
}

// open writes the content of a packet, of at least linkOverhead bytes, over buffer.
func (c *linkCipher) open(buffer, packet []byte) (plain []byte, a arrival, ok bool) {
	counter := expand(binary.BigEndian.Uint32(packet[5:]), 32, c.replay.next)
	for _, opener := range c.openers {
		plain, err := opener.Open(buffer[:0], c.nonceFor(counter), packet[linkHeader:], packet[:linkHeader])
		if err == nil {
			fresh := c.replay.take(counter)
			return plain, arrival{fresh: fresh, newest: counter+1 == c.replay.next}, true
		}
	}
	return nil, arrival{}, false
}
