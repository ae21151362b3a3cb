package mutex

const (
	// maxIdleNames and maxIdlePermissions bound the broadcast algorithm's cache.
	maxIdleNames       = 1 << 14
	maxIdlePermissions = 1 << 20
)

// idleNames lists the names that are kept only for their permissions, least
// recently used first. The links are in the names, so that it never allocates.
type idleNames struct {
	oldest, newest *broadcastName
	count, limit   int
}

func newIdleNames(members int) idleNames {
	return idleNames{limit: min(maxIdleNames, maxIdlePermissions/max(members, 1))}
}

func (l *idleNames) contains(n *broadcastName) bool { return n.older != nil || l.oldest == n }

func (l *idleNames) push(n *broadcastName) {
	if n.older = l.newest; n.older != nil {
		n.older.newer = n
	} else {
		l.oldest = n
	}
	l.newest = n
	l.count++
}

func (l *idleNames) remove(n *broadcastName) {
	if n.older != nil {
		n.older.newer = n.newer
	} else {
		l.oldest = n.newer
	}
	if n.newer != nil {
		n.newer.older = n.older
	} else {
		l.newest = n.older
	}
	n.older, n.newer = nil, nil
	l.count--
}
