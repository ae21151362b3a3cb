package discovery

import (
	"os"

	"golang.org/x/sys/unix"
)

// openChangeFeed returns a socket that has something to read whenever an interface, address or route changes.
func openChangeFeed() (*os.File, error) {
	return openSocket(unix.AF_ROUTE, unix.SOCK_RAW, unix.AF_UNSPEC, func(int) error { return nil })
}

// hearOwnInterfaceOnly has nothing to do: BSD sockets hear only what they have joined.
func hearOwnInterfaceOnly(int) error { return nil }

// enslavedInterfaces finds none: bridge ports have no addresses here, so they are passed over anyway.
func enslavedInterfaces() map[int]bool { return nil }
