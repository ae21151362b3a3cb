package udp

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// x/net has these batch calls too, but allocates an address for every packet it reads.

const batchSize = 32

// mmsghdr is the kernel's struct of that name. Go pads it as C does.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// vector is the argument of one recvmmsg or sendmmsg call.
type vector struct {
	headers [batchSize]mmsghdr
	iovecs  [batchSize]unix.Iovec
	names   [batchSize]unix.RawSockaddrInet6 // also has room for IPv4
}

func (v *vector) set(i int, data []byte, nameLen uint32) {
	v.iovecs[i].Base = unsafe.SliceData(data)
	v.iovecs[i].SetLen(len(data))
	h := &v.headers[i]
	h.Name, h.Namelen = (*byte)(unsafe.Pointer(&v.names[i])), nameLen
	h.Iov, h.Iovlen = &v.iovecs[i], 1
}

// call cannot block, so it does not tell the scheduler.
func (v *vector) call(trap, fd uintptr, from, to int) (int, unix.Errno) {
	for {
		n, _, errno := unix.RawSyscall6(trap, fd,
			uintptr(unsafe.Pointer(&v.headers[from])), uintptr(to-from), unix.MSG_DONTWAIT, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

type reader struct {
	vector
	buffers [][MaxPacket]byte
	packets [batchSize]Packet
}

func (s *Socket) read(fd uintptr) ([]Packet, error) {
	r := &s.reader
	if r.buffers == nil {
		r.buffers = make([][MaxPacket]byte, batchSize)
		for i := range r.buffers {
			r.set(i, r.buffers[i][:], unix.SizeofSockaddrInet6)
		}
	}
	count, errno := r.call(unix.SYS_RECVMMSG, fd, 0, batchSize)
	if errno != 0 {
		return nil, errno
	}
	for i := range count {
		r.packets[i] = Packet{s.decode(&r.names[i]), r.buffers[i][:r.headers[i].length]}
	}
	return r.packets[:count], nil
}

type writer struct {
	vector
	count int
	err   error
	send  func(fd uintptr) // made once, since a closure is an allocation
}

var writers sync.Pool

func (s *Socket) write(b *Batch) error {
	w, ok := writers.Get().(*writer)
	if !ok {
		w = new(writer)
		w.send = w.sendAll
	}
	defer writers.Put(w)
	w.err = nil
	zoned := false
	for next := 0; next < b.Len(); {
		for w.count = 0; w.count < batchSize && next < b.Len(); next++ {
			p := b.packet(next)
			if !s.reaches(p.Addr) {
				w.err = unix.EAFNOSUPPORT
				continue
			}
			zoned = zoned || p.Addr.Addr().Zone() != ""
			w.set(w.count, p.Data, s.encode(&w.names[w.count], p.Addr))
			w.count++
		}
		if err := s.raw.Control(w.send); err != nil {
			return err
		}
	}
	if w.err != nil && zoned {
		s.zones.doubt()
	}
	return w.err
}

// sendAll steps over each packet that the kernel refuses: sendmmsg stops there.
func (w *writer) sendAll(fd uintptr) {
	for sent := 0; sent < w.count; {
		n, errno := w.call(unix.SYS_SENDMMSG, fd, sent, w.count)
		if errno != 0 {
			w.err, n = errno, 1
		}
		sent += n
	}
}

func portBytes(name *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&name.Port))[:] }

func (s *Socket) encode(name *unix.RawSockaddrInet6, to netip.AddrPort) (length uint32) {
	if s.ipv6 {
		*name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: to.Addr().As16(), Scope_id: s.zones.index(to.Addr().Zone())}
		length = unix.SizeofSockaddrInet6
	} else {
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(name)) = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: to.Addr().As4()}
		length = unix.SizeofSockaddrInet4
	}
	binary.BigEndian.PutUint16(portBytes(name), to.Port())
	return length
}

func (s *Socket) decode(name *unix.RawSockaddrInet6) netip.AddrPort {
	port := binary.BigEndian.Uint16(portBytes(name))
	if !s.ipv6 {
		return netip.AddrPortFrom(netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(name)).Addr), port)
	}
	return s.source(name.Addr, name.Scope_id, port)
}

// growBuffers takes what it can get: without CAP_NET_ADMIN, the sysctl's limit.
func (s *Socket) growBuffers() {
	_ = s.raw.Control(func(fd uintptr) {
		for _, option := range [][2]int{{unix.SO_RCVBUFFORCE, unix.SO_RCVBUF}, {unix.SO_SNDBUFFORCE, unix.SO_SNDBUF}} {
			if unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option[0], socketBuffer) != nil {
				_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option[1], socketBuffer)
			}
		}
	})
}
