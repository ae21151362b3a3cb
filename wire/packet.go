package wire

// Version is the wire version: the high nibble of every packet's first byte.
const Version = 1

// Packet types: the low nibble of the first byte.
const (
	kindHandshake uint8 = iota // an envelope
	kindData                   // a body
	kindForward                // to a relay: a session, and a packet for it
	kindForwarded              // from a relay: a packet

	// FirstDiscoveryKind is the lowest of the types, up to 15, left to discovery.
	FirstDiscoveryKind = 8

	kindMask = 0x0f
)

// Limits on sizes, in bytes.
const (
	// MaxPacket is the largest UDP payload sent or taken.
	MaxPacket = 1200
	// MaxDatagram is the largest unreliable message.
	MaxDatagram = 1100
	// MaxMessage is the largest reliable message.
	MaxMessage = 64 << 20
)

const (
	tagSize     = 16
	nonceSize   = 12
	sessionSize = 8

	// linkHeader is the first byte, the receiver's link number and the counter.
	linkHeader   = 1 + 4 + 4
	linkOverhead = linkHeader + tagSize

	// maxBody leaves room to wrap any data packet for a relay.
	maxBody = MaxPacket - 2*linkOverhead - sessionSize
)

func firstByte(kind uint8) byte { return Version<<4 | kind }

// ForDiscovery reports whether a packet is for discovery, not for the Endpoint.
func ForDiscovery(packet []byte) bool {
	return len(packet) > 0 && packet[0]&kindMask >= FirstDiscoveryKind
}

// VersionOf is the wire version that a packet claims, or 0 if it is empty.
func VersionOf(packet []byte) int {
	if len(packet) == 0 {
		return 0
	}
	return int(packet[0] >> 4)
}

// expand restores a number sent as its low bits: it is the one closest to near.
func expand(low uint32, bits uint, near uint64) uint64 {
	ahead := int32((low-uint32(near))<<(32-bits)) >> (32 - bits)
	if int64(near)+int64(ahead) < 0 {
		return uint64(low)
	}
	return near + uint64(ahead)
}
