package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/peer/peer/wire"
)

// maxNeighbours bounds what Overhear remembers of each interface and family.
const maxNeighbours = 256

// Neighbour is a sender of beacons. Nothing proves that it is live: a beacon may be a recording.
type Neighbour struct {
	Addr    netip.Addr `json:"address"`
	Version int        `json:"wire_version"`
	// SameKey is whether its beacons open with the keys given to Overhear.
	SameKey bool `json:"same_key"`
}

// Overheard is what came in on one interface. It includes peers on this machine.
type Overheard struct {
	Interface  string       `json:"interface"`
	Addresses  []netip.Addr `json:"addresses"`
	Neighbours []Neighbour  `json:"neighbours"`
}

// Overhear collects beacons until ctx ends, and sends none. wanted is as
// Config.Interface. The result has an entry for each interface that it could listen on.
func Overhear(ctx context.Context, wanted string, keys wire.Keyring) ([]Overheard, error) {
	selector, err := parseSelector(wanted)
	if err != nil {
		return nil, err
	}
	devices, err := listDevices()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces (%s)", rootCause(err))
	}
	var (
		n        = selector.choose(devices)
		envelope = wire.NewEnvelope(keys)
		heard    = map[string][]Neighbour{} // by interface
		mu       sync.Mutex
		tasks    sync.WaitGroup
	)
	for _, p := range n.paths {
		m, err := openMast(p)
		if err != nil {
			continue
		}
		context.AfterFunc(ctx, m.close)
		tasks.Go(func() {
			found := m.collect(envelope)
			mu.Lock()
			defer mu.Unlock()
			heard[p.name] = append(heard[p.name], found...)
		})
	}
	tasks.Wait()

	var all []Overheard
	for _, i := range n.interfaces {
		if found, listened := heard[i.Name]; listened {
			slices.SortFunc(found, func(a, b Neighbour) int { return cmp.Or(a.Addr.Compare(b.Addr), a.Version-b.Version) })
			all = append(all, Overheard{Interface: i.Name, Addresses: i.Addresses, Neighbours: found})
		}
	}
	return all, nil
}

// collect lists the senders of beacons until the mast is closed.
func (m *mast) collect(envelope *wire.Envelope) (found []Neighbour) {
	m.listen(func(from netip.Addr, packet []byte) {
		_, _, err := envelope.Open(nil, packet)
		n := Neighbour{Addr: from, Version: wire.VersionOf(packet), SameKey: err == nil}
		if !errors.Is(err, wire.ErrJunk) && len(found) < maxNeighbours && !slices.Contains(found, n) {
			found = append(found, n)
		}
	})
	return found
}

func (n Neighbour) String() string {
	if n.Version != wire.Version {
		return fmt.Sprintf("%v speaks version %d", n.Addr, n.Version)
	}
	return n.Addr.String()
}
