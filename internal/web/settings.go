package web

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/peer/peer"
)

// ParseAddress reads PORT, which means loopback, or [HOST]:PORT.
func ParseAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = net.JoinHostPort("127.0.0.1", text)
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("give a port, as in 7480, or an address and a port, as in 0.0.0.0:7480")
	}
	return text, nil
}

// Token is a credential. It keeps only a hash, so it cannot leak into a log,
// and comparing takes the same time whatever is presented. The zero Token matches nothing.
type Token struct{ hash [sha256.Size]byte }

const (
	minToken = 16
	maxToken = 1024
)

// ParseToken reads the content of a token file.
func ParseToken(text []byte) (Token, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) < minToken || len(text) > maxToken || bytes.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, fmt.Errorf("a token is one word of %d to %d ASCII characters: make one with 'peer keygen'", minToken, maxToken)
	}
	return Token{sha256.Sum256(text)}, nil
}

func (t Token) matches(text string) bool {
	hash := sha256.Sum256([]byte(text))
	return subtle.ConstantTimeCompare(hash[:], t.hash[:]) == 1
}

// Groups gives, for each FleetLock group, how many of its machines may reboot at once.
type Groups map[string]int

const maxGroupName = 128

// ParseGroups reads GROUP[=SLOTS],... A group has one slot unless it says otherwise.
func ParseGroups(text string) (Groups, error) {
	groups := Groups{}
	for item := range strings.SplitSeq(text, ",") {
		name, count, counted := strings.Cut(strings.TrimSpace(item), "=")
		slots, err := strconv.Atoi(count)
		if !counted {
			slots, err = 1, nil
		}
		switch {
		case !isGroupName(name):
			return nil, fmt.Errorf("%.64q cannot name a group: use up to %d letters, digits, dots and dashes, as in default=1,workers=3", name, maxGroupName)
		case err != nil || slots < 1 || slots > peer.MaxSlots:
			return nil, fmt.Errorf("give the group %q from 1 to %d slots", name, peer.MaxSlots)
		case groups[name] != 0:
			return nil, fmt.Errorf("the group %q is in the list twice: name it once", name)
		}
		groups[name] = slots
	}
	return groups, nil
}

func isGroupName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"
	return name != "" && len(name) <= maxGroupName && strings.Trim(name, allowed) == ""
}
