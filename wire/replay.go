package wire

const replayWindowSize = 1024

// replayWindow takes each packet counter at most once, and none that is
// replayWindowSize or more behind the highest. Its zero value is ready for use.
type replayWindow struct {
	next uint64 // one more than the highest counter taken
	seen [replayWindowSize / 64]uint64
}

// take reports whether counter is new, and remembers it.
func (w *replayWindow) take(counter uint64) bool {
	if counter+replayWindowSize < w.next {
		return false
	}
	if counter >= w.next+replayWindowSize {
		*w = replayWindow{next: counter}
	}
	for ; w.next <= counter; w.next++ {
		word, mask := w.slot(w.next)
		*word &^= mask
	}
	word, mask := w.slot(counter)
	fresh := *word&mask == 0
	*word |= mask
	return fresh
}

func (w *replayWindow) slot(counter uint64) (word *uint64, mask uint64) {
	return &w.seen[counter%replayWindowSize/64], 1 << (counter % 64)
}
