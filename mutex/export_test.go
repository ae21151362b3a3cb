package mutex

// MaxIdleNames is the limit of a small group's cache.
const MaxIdleNames = maxIdleNames

// Busy counts the names outside the cache.
func (b *Broadcast) Busy() int { return len(b.names) - b.idle.count + len(b.early) }

// Known counts all the names.
func (b *Broadcast) Known() int { return len(b.names) }

// Busy counts all that is kept.
func (c *Central) Busy() int {
	return len(c.names) + len(c.granted) + len(c.earlyNames) + len(c.earlyReplies)
}
