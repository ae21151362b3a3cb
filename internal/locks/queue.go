package locks

import (
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// queue lines up the local clients of one key. Only its first waiter is known
// to the algorithm, with the time at which it began to wait, so waiters here
// take their turn among those on other machines.
type queue struct {
	key       string
	algorithm ids.Algorithm
	waiting   list[part] // tries first
	asked     *part      // the waiter whose request is with the algorithm
	parts     int        // waiting or held
}

// part is a claim's wait for one key, and then its hold on it.
type part struct {
	link    link[part]
	claim   *Claim
	queue   *queue // nil once dropped
	request mutex.Request
	index   int // in the claim's pool or set, or gate
	held    bool
}

// verdict is a grant or a denial that the claim has yet to act on.
type verdict struct {
	part    *part
	granted bool
}

func (t *Table) findQueue(key string) *queue {
	if q := t.lastQueue; q != nil && q.key == key {
		return q
	}
	return t.queues[key]
}

func (t *Table) queueFor(key string) *queue {
	q := t.findQueue(key)
	if q == nil {
		q = t.spareQueues.Get()
		*q = queue{key: key}
		if t.round != nil {
			q.algorithm = t.round.algorithmFor(key)
		}
		t.queues[key] = q
	}
	if last := t.lastQueue; last != q {
		t.lastQueue = q
		t.forgetIfEmpty(last)
	}
	return q
}

func (t *Table) forgetIfEmpty(q *queue) {
	if q != nil && q.parts == 0 && q != t.lastQueue {
		delete(t.queues, q.key)
		t.spareQueues.Put(q)
	}
}

// attach adds a part to a claim and to its key's queue.
func (t *Table) attach(c *Claim, index int, request mutex.Request) *part {
	p := c.newPart()
	*p = part{claim: c, queue: t.queueFor(request.Name), request: request, index: index}
	p.link.value = p
	p.queue.parts++
	return p
}

// enqueue makes a claim wait for, or try, one key.
func (t *Table) enqueue(c *Claim, index int, key string, mode ids.Mode, try bool) {
	p := t.attach(c, index, mutex.Request{Name: key, Time: t.tick(), Mode: mode, Try: try})
	if try {
		t.enqueueTry(p)
	} else {
		p.queue.waiting.insert(&p.link, nil)
	}
	t.ask(p.queue)
}

// enqueueTry puts a try ahead of the plain waiters, who may wait behind a
// holder for any time. If one of them conflicts with it, it has lost already.
func (t *Table) enqueueTry(p *part) {
	q := p.queue
	var firstPlain *link[part]
	for waiter := range q.waiting.all() {
		if waiter.request.Try {
			continue
		}
		if waiter.request.Mode.Conflicts(p.request.Mode) {
			t.verdicts = append(t.verdicts, verdict{part: p})
			return
		}
		if firstPlain == nil {
			firstPlain = &waiter.link
			p.request.Time = waiter.request.Time
		}
	}
	if q.asked != nil && !q.asked.request.Try {
		t.withdraw(q)
	}
	q.waiting.insert(&p.link, firstPlain)
}

// ask hands the first waiter to the algorithm, unless it has one.
func (t *Table) ask(q *queue) {
	p := q.waiting.first()
	if q.asked != nil || p == nil || t.round == nil {
		return
	}
	q.asked = p
	p.request.Ticket = t.round.newTicket()
	t.round.algorithms[q.algorithm].Acquire(p.request)
}

func (t *Table) withdraw(q *queue) {
	p := q.asked
	q.asked = nil
	if t.round != nil {
		t.round.algorithms[q.algorithm].Cancel(p.request)
	}
}

// decide records an algorithm's answer, without calling back into it.
func (t *Table) decide(key string, ticket mutex.Ticket, granted bool) {
	q := t.findQueue(key)
	if q == nil || q.asked == nil || q.asked.request.Ticket != ticket {
		return
	}
	p := q.asked
	q.asked = nil
	if granted && p.request.Try {
		p = q.overtaken(p)
	}
	q.waiting.remove(&p.link)
	p.held = granted
	t.verdicts = append(t.verdicts, verdict{part: p, granted: granted})
}

// overtaken gives a try's grant to the plain waiter whose place it took, if
// there is one, so that a stream of tries starves nobody. The try asks again.
func (q *queue) overtaken(try *part) *part {
	for waiter := range q.waiting.all() {
		if waiter.request.Try {
			continue
		}
		if waiter.request.Time > try.request.Time || waiter.request.Mode != try.request.Mode {
			break
		}
		waiter.request = try.request
		waiter.request.Try = false
		return waiter
	}
	return try
}

// drop ends a part, whether it waits or holds.
func (t *Table) drop(p *part) {
	q := p.queue
	if q == nil {
		return
	}
	p.queue = nil
	if q.asked == p {
		t.withdraw(q)
	}
	if p.link.prev != nil || q.waiting.head == &p.link {
		q.waiting.remove(&p.link)
	}
	// The next waiter goes in before the release, or later ones elsewhere would pass it.
	t.ask(q)
	if p.held && t.round != nil {
		t.round.algorithms[q.algorithm].Release(p.request)
	}
	q.parts--
	t.forgetIfEmpty(q)
}

// dropParts ends all of a claim's parts.
func (t *Table) dropParts(c *Claim) {
	for _, p := range c.parts {
		t.drop(p)
	}
	c.parts = c.parts[:0]
}
