package udp

import (
	"net"
	"strconv"
	"sync"
	"time"
)

// zones translates between IPv6 zone names and interface indexes.
type zones struct {
	mu         sync.Mutex
	interfaces []net.Interface
	listed     time.Time
}

func (z *zones) name(index uint32) string {
	if found, ok := z.find(func(i *net.Interface) bool { return i.Index == int(index) }); ok {
		return found.Name
	}
	return strconv.FormatUint(uint64(index), 10)
}

func (z *zones) index(name string) uint32 {
	if name == "" {
		return 0
	}
	if found, ok := z.find(func(i *net.Interface) bool { return i.Name == name }); ok {
		return uint32(found.Index)
	}
	index, _ := strconv.ParseUint(name, 10, 32) // zero lets the kernel refuse the packet
	return uint32(index)
}

func (z *zones) find(match func(*net.Interface) bool) (*net.Interface, bool) {
	z.mu.Lock()
	defer z.mu.Unlock()
	for {
		for i := range z.interfaces {
			if match(&z.interfaces[i]) {
				return &z.interfaces[i], true
			}
		}
		if !z.relist() {
			return nil, false
		}
	}
}

// doubt is called when a send fails: the interface may have been made anew under its old name.
func (z *zones) doubt() {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.relist()
}

// relist asks the kernel, at most once a second.
func (z *zones) relist() bool {
	if time.Since(z.listed) < time.Second {
		return false
	}
	if interfaces, err := net.Interfaces(); err == nil {
		z.interfaces = interfaces
	}
	z.listed = time.Now()
	return true
}
