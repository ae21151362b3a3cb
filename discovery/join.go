package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxJoins = 256

	// Attempts follow each other after gaps that double from firstJoinGap to tickInterval.
	firstJoinGap = 20 * time.Millisecond

	// resolveInterval is how often a name is looked up while it leads to a peer.
	resolveInterval = 30 * time.Second
	resolveTimeout  = 5 * time.Second
)

var errNoAnswer = errors.New("no answer")

// joinTarget is one entry of Config.Join.
type joinTarget struct {
	text  string
	host  string
	port  uint16
	fault fault // guarded by Service.mu
}

func parseJoins(texts []string, loopbackOnly bool) ([]*joinTarget, error) {
	if len(texts) > maxJoins {
		return nil, fmt.Errorf("%d join addresses are more than the limit of %d: a few are enough, gossip finds the rest", len(texts), maxJoins)
	}
	var targets []*joinTarget
	for _, text := range texts {
		t, ok := parseJoin(strings.TrimSpace(text))
		if !ok {
			return nil, fmt.Errorf("join address %q is not HOST[:PORT]: give one like 192.168.1.10, host1:%d or [fd00::1]:%[2]d", text, DefaultPort)
		}
		if loopbackOnly {
			if t.host == "localhost" {
				t.host = "127.0.0.1"
			}
			if addr, _ := netip.ParseAddr(t.host); !addr.Unmap().Is4() || !addr.IsLoopback() {
				return nil, fmt.Errorf("join address %q cannot be reached from the loopback interface: join 127.0.0.1, or choose another interface", text)
			}
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func parseJoin(text string) (*joinTarget, bool) {
	t := &joinTarget{text: text, host: text, port: DefaultPort}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return nil, false
		}
		t.host, t.port = host, uint16(number)
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		t.host = text[1 : len(text)-1]
	}
	if addr, err := netip.ParseAddr(t.host); err == nil {
		return t, !addr.IsUnspecified() && !addr.IsMulticast()
	}
	const digits = "0123456789."
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
	// A name of digits alone is a mistyped address, or a port.
	return t, len(t.host) <= 254 && strings.Trim(t.host, digits+letters) == "" && strings.Trim(t.host, digits) != ""
}

func (t *joinTarget) resolve(ctx context.Context) ([]netip.AddrPort, error) {
	if addr, err := netip.ParseAddr(t.host); err == nil {
		return []netip.AddrPort{netip.AddrPortFrom(addr.Unmap(), t.port)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", t.host)
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return nil, errors.New("name lookup: " + dnsErr.Err)
	}
	var addrs []netip.AddrPort
	for _, addr := range found {
		addrs = append(addrs, netip.AddrPortFrom(addr.Unmap(), t.port))
	}
	return addrs, err
}

// keepJoining asks at the target's addresses whenever no peer is known to be there.
func (s *Service) keepJoining(ctx context.Context, t *joinTarget) {
	var (
		addrs    []netip.AddrPort // kept through a failed lookup
		resolved time.Time
		settled  bool
	)
	for gap := firstJoinGap; ; gap = min(2*gap, tickInterval) {
		var err error
		fresh := !settled || time.Since(resolved) >= resolveInterval
		if fresh {
			var found []netip.AddrPort
			if found, err = t.resolve(ctx); err == nil {
				addrs = found
			}
			resolved = time.Now()
		}
		settled = s.attemptJoin(t, addrs, fresh, err)
		if !sleep(ctx, gap) {
			return
		}
	}
}

// attemptJoin reports whether a peer answers at one of addrs.
func (s *Service) attemptJoin(t *joinTarget, addrs []netip.AddrPort, fresh bool, lookup error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	addrs = s.network.localize(addrs)
	silent := slices.DeleteFunc(slices.Clone(addrs), s.directory.answers)
	if fresh {
		for _, addr := range silent {
			s.directory.ask(now, addr)
		}
	}
	settled := len(silent) < len(addrs)
	switch {
	case settled:
		t.fault = fault{}
	case lookup != nil:
		t.fault = t.fault.after(now, lookup)
	default:
		t.fault = t.fault.after(now, errNoAnswer)
	}
	// A name for many peers may so far have led only to this one: keep asking the rest.
	return settled && (len(silent) == 0 || s.directory.census().live > 0)
}
