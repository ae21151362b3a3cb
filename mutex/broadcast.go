package mutex

import (
	"slices"

	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
)

// Broadcast is Ricart and Agrawala's algorithm, with permissions kept until
// they are asked back (Roucairol and Carvalho). A member enters once it has
// every other member's permission. Exclusion rests on one fact: the
// permissions that two members have from each other never conflict.
type Broadcast struct {
	self   ids.Member
	others []ids.Member
	host   Host

	open  bool
	early []string // names asked for before Open

	names  map[string]*broadcastName
	latest *broadcastName // the last one used, which spares most lookups
	idle   idleNames
	spare  freelist.List[broadcastName]
	queues freelist.Slices[claim]
	store  permissionStore
}

// broadcastName is what a member knows about one name.
type broadcastName struct {
	name        string
	permissions permissions
	holds       Holds

	// want is this member's request, if wanted. Once asked, it has a REQUEST
	// outstanding at exactly those members whose permission does not cover it,
	// and missing counts them.
	want          claim
	wanted, asked bool
	missing       int

	// deferred has at most one unanswered request from each member.
	deferred []claim

	older, newer *broadcastName
}

// NewBroadcast returns this member's part in the broadcast algorithm.
func NewBroadcast(group Group, host Host) *Broadcast {
	others := slices.DeleteFunc(slices.Clone(group.Members), func(m ids.Member) bool { return m == group.Self })
	return &Broadcast{
		self:   group.Self,
		others: others,
		host:   host,
		names:  map[string]*broadcastName{},
		idle:   newIdleNames(len(group.Members)),
		store:  permissionStore{others: len(others)},
	}
}

// Resume implements Algorithm. It sends nothing: a view begins with no
// permissions, so whoever wants the name has to ask the survivor.
func (b *Broadcast) Resume(r Request) { b.use(r.Name).holds.Add(r.Mode) }

// Open implements Algorithm.
func (b *Broadcast) Open() {
	b.open = true
	for _, name := range b.early {
		if n := b.find(name); n != nil {
			b.settle(n)
		}
	}
	b.early = nil
}

// Acquire implements Algorithm.
func (b *Broadcast) Acquire(r Request) {
	n := b.use(r.Name)
	n.want, n.wanted, n.asked = r.claim(b.self), true, false
	if !b.open {
		b.early = append(b.early, r.Name)
	}
	b.settle(n)
}

// Cancel implements Algorithm.
func (b *Broadcast) Cancel(r Request) {
	n := b.find(r.Name)
	if n == nil || !n.awaits(r.Ticket) {
		return
	}
	// A deferred try holds nobody up, so it may be left to be answered.
	if n.asked && !n.want.try {
		b.sendToMissing(n, Message{Kind: KindCancel, Name: n.name, Ticket: r.Ticket})
	}
	n.dropWant()
	b.settle(n)
}

// Release implements Algorithm.
func (b *Broadcast) Release(r Request) {
	if n := b.find(r.Name); n != nil {
		n.holds.Remove(1)
		b.settle(n)
	}
}

// Receive implements Algorithm.
func (b *Broadcast) Receive(from ids.Member, m Message) {
	position, known := slices.BinarySearch(b.others, from)
	if !known {
		return
	}
	n := b.find(m.Name)
	if n == nil {
		if m.Kind == KindRequest {
			b.host.Send(from, Message{Kind: KindOK, Name: m.Name, Ticket: m.Ticket, Mode: m.Mode})
		}
		return
	}
	switch m.Kind {
	case KindRequest:
		n.dropDeferred(from)
		if n.deferred == nil {
			n.deferred = b.queues.Get()
		}
		n.deferred = append(n.deferred, claimOf(from, m))
		b.settle(n)
	case KindCancel:
		n.dropDeferred(from)
		b.settle(n)
	case KindOK:
		b.receiveOK(n, position, m)
	case KindDeny:
		if n.asked && n.awaits(m.Ticket) && n.want.try {
			b.deny(n)
			b.settle(n)
		}
	default:
	}
}

func (b *Broadcast) receiveOK(n *broadcastName, position int, m Message) {
	// An OK for an abandoned request may have crossed one of ours.
	if !n.awaits(m.Ticket) || m.Mode != n.want.mode {
		return
	}
	if !n.asked || covers(n.permissions.from(position), m.Mode) {
		return
	}
	b.store.set(&n.permissions, position, m.Mode)
	if n.missing--; n.missing == 0 {
		b.settle(n)
	}
}

// settle does all that a change to n allows.
func (b *Broadcast) settle(n *broadcastName) {
	// Other members are answered before any local grant, or a busy member
	// would keep its permissions for ever.
	b.answerDeferred(n)
	if b.open && n.wanted && b.pursue(n) {
		b.answerDeferred(n)
	}
	if len(n.deferred) == 0 {
		b.queues.Put(n.deferred)
		n.deferred = nil
	}
	if !n.wanted && n.holds.Count == 0 && !b.idle.contains(n) {
		b.retire(n)
	}
}

// pursue moves this member's request on, and reports whether it has ended.
func (b *Broadcast) pursue(n *broadcastName) bool {
	blocked := n.holds.Block(n.want.mode) ||
		slices.ContainsFunc(n.deferred, func(c claim) bool { return c.blocks(n.want) })
	if blocked && n.want.try {
		b.deny(n)
		return true
	}
	if !n.asked {
		n.asked = true
		n.missing = b.sendToMissing(n, n.want.request(n.name))
	}
	if blocked || n.missing > 0 {
		return false
	}
	b.store.level(&n.permissions, n.want.mode)
	n.holds.Add(n.want.mode)
	n.dropWant()
	b.host.Granted(n.name, n.want.ticket)
	return true
}

func (b *Broadcast) deny(n *broadcastName) {
	n.dropWant()
	b.host.Denied(n.name, n.want.ticket)
}

// sendToMissing sends m to the members whose permission the want lacks, and counts them.
func (b *Broadcast) sendToMissing(n *broadcastName, m Message) int {
	if n.permissions.each == nil && covers(n.permissions.all, n.want.mode) {
		return 0
	}
	missing := 0
	for position, member := range b.others {
		if !covers(n.permissions.from(position), n.want.mode) {
			b.host.Send(member, m)
			missing++
		}
	}
	return missing
}

func (b *Broadcast) answerDeferred(n *broadcastName) {
	unanswered := n.deferred[:0]
	for _, c := range n.deferred {
		if !b.answer(n, c) {
			unanswered = append(unanswered, c)
		}
	}
	n.deferred = unanswered
}

// answer replies to another member's request, unless that has to wait.
func (b *Broadcast) answer(n *broadcastName, c claim) bool {
	held := n.holds.Block(c.mode)
	behind := n.wanted && n.want.blocks(c)
	switch {
	case !held && !behind:
		b.yield(n, c)
	case c.try && (held || !n.want.try):
		// A try waits only for an earlier try, which may yet fail: denying
		// it now could leave a free name with no winner.
		b.host.Send(c.member, Message{Kind: KindDeny, Name: n.name, Ticket: c.ticket})
	default:
		return false
	}
	return true
}

// yield gives another member the permission that it asked for.
func (b *Broadcast) yield(n *broadcastName, c claim) {
	position, _ := slices.BinarySearch(b.others, c.member)
	had := n.permissions.from(position)
	left := afterYield(had, c.mode)
	b.store.set(&n.permissions, position, left)
	b.host.Send(c.member, Message{Kind: KindOK, Name: n.name, Ticket: c.ticket, Mode: c.mode})

	// Asking again with the original time keeps our place in the order.
	if n.asked && covers(had, n.want.mode) && !covers(left, n.want.mode) {
		n.missing++
		b.host.Send(c.member, n.want.request(n.name))
	}
}

func (b *Broadcast) find(name string) *broadcastName {
	if n := b.latest; n != nil && n.name == name {
		return n
	}
	return b.names[name]
}

// use returns the state of a name that is about to be held or wanted.
func (b *Broadcast) use(name string) *broadcastName {
	n := b.find(name)
	if n == nil {
		n = b.spare.Get()
		n.name = name
		b.names[name] = n
	} else if b.idle.contains(n) {
		b.idle.remove(n)
	}
	b.latest = n
	return n
}

// retire moves a name into the cache. Only names in the cache are ever forgotten.
func (b *Broadcast) retire(n *broadcastName) {
	b.idle.push(n)
	if b.idle.count <= b.idle.limit {
		return
	}
	oldest := b.idle.oldest
	b.idle.remove(oldest)
	delete(b.names, oldest.name)
	b.latest = nil
	b.store.level(&oldest.permissions, noPermission)
	*oldest = broadcastName{}
	b.spare.Put(oldest)
}

func (n *broadcastName) awaits(t Ticket) bool { return n.wanted && n.want.ticket == t }

func (n *broadcastName) dropWant() { n.wanted, n.asked = false, false }

func (n *broadcastName) dropDeferred(from ids.Member) {
	n.deferred = slices.DeleteFunc(n.deferred, func(c claim) bool { return c.member == from })
}
