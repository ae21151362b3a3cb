package supervise

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/peer/peer/internal/codec"
)

// maxMessage is above the most that a kernel takes as arguments and environment.
const maxMessage = 16 << 20

type kind uint8

const (
	orderStart   kind = iota + 1 // run args under the hold
	orderCover                   // be the understudy of the sender
	orderSignal                  // the supervisor got a signal
	reportActive                 // from here on the order may have had effects
	reportSignal                 // the guardian got a signal
	reportExited                 // the command is over, with status
	reportLost                   // the hold ended, for the reason in text, and the tree is dead
	reportStale                  // the hold had ended before the command could start
	reportFailed                 // the command cannot be started, for the reason in text
)

// message is what passes between our processes. Its kind says which fields count.
type message struct {
	kind      kind
	ticket    string
	args, env []string
	grace     time.Duration
	leftovers Leftovers
	signal    syscall.Signal
	// group is the supervisor's process group in orderStart, the group that has had
	// the signal already in orderSignal, and the command's own group in reportActive.
	group  int
	status int
	// lingering says that the guardian keeps the hold for what the command left behind.
	lingering bool
	text      string
}

func (m *message) append(b []byte) []byte {
	b = codec.AppendUint(b, m.kind)
	b = codec.AppendText(b, m.ticket)
	b = appendWords(b, m.args)
	b = appendWords(b, m.env)
	b = codec.AppendInt(b, m.grace)
	b = codec.AppendUint(b, m.leftovers)
	b = codec.AppendInt(b, m.signal)
	b = codec.AppendInt(b, m.group)
	b = codec.AppendInt(b, m.status)
	b = codec.AppendBool(b, m.lingering)
	return codec.AppendText(b, m.text)
}

func parseMessage(b []byte) (message, error) {
	r := codec.NewReader(b)
	m := message{
		kind:      r.Uint[kind](),
		ticket:    r.Text(),
		args:      readWords(&r),
		env:       readWords(&r),
		grace:     r.Int[time.Duration](),
		leftovers: r.Uint[Leftovers](),
		signal:    r.Int[syscall.Signal](),
		group:     r.Int[int](),
		status:    r.Int[int](),
		lingering: r.Bool(),
		text:      r.Text(),
	}
	return m, r.Done()
}

func appendWords(b []byte, words []string) []byte {
	b = codec.AppendLen(b, len(words))
	for _, word := range words {
		b = codec.AppendText(b, word)
	}
	return b
}

func readWords(r *codec.Reader) []string {
	var words []string
	for range r.Len() {
		words = append(words, r.Text())
	}
	return words
}

// link is one end of the socket between a guardian and the process that started it.
type link struct {
	file *os.File
	fd   int
	// in is closed when the other process is gone.
	in <-chan message
}

func newLink(fd int) *link {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // otherwise reading costs a thread, and still works
	in := make(chan message, 1)
	l := &link{file: os.NewFile(uintptr(fd), "link"), fd: fd, in: in}
	go func() {
		defer close(in)
		for r := bufio.NewReader(l.file); ; {
			m, err := readMessage(r)
			if err != nil {
				return
			}
			in <- m
		}
	}()
	return l
}

func readMessage(r *bufio.Reader) (message, error) {
	size, err := binary.ReadUvarint(r)
	if err != nil {
		return message{}, err
	}
	if size > maxMessage {
		return message{}, codec.ErrMalformed
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return message{}, err
	}
	return parseMessage(body)
}

// send reports no error: it fails only if the other process is gone, which in shows.
func (l *link) send(m message) {
	_, _ = l.file.Write(codec.AppendText(nil, m.append(nil)))
}
