package wire

import "time"

// Acknowledging and retransmitting.
const (
	// ackDelay is how long an ack waits for a packet to ride on.
	ackDelay = 500 * time.Microsecond
	// timerSlack is how late an operating system's timers run.
	timerSlack = time.Millisecond
	// keptRetryLimit bounds how long a kept link stays idle after a partition heals.
	keptRetryLimit  = 100 * time.Millisecond
	otherRetryLimit = time.Second
)

// Finding a way through.
const (
	// probeAfter is how long datagrams go unanswered before they ask for an answer.
	probeAfter = 30 * time.Millisecond
	// probeDelay is how long that answer waits for a packet to ride on.
	probeDelay = 10 * time.Millisecond
	// routePatience is how long one address or relay is given to bring an answer.
	routePatience = 25 * time.Millisecond
	// relayAfter is how long a request for an answer is ignored before relaying starts.
	relayAfter = 70 * time.Millisecond
	// receiptLife is how long after a packet every reply still reports its arrival.
	receiptLife = 10 * time.Millisecond
	// searchEvery spaces the copies sent to a peer's other addresses.
	searchEvery = 50 * time.Millisecond
	// A peer that is silent for deadAfter gets copies, relayed ones too, only every deadSearchEvery.
	deadAfter       = 2 * time.Second
	deadSearchEvery = 190 * time.Millisecond
)

// Making and forgetting links.
const (
	firstDialRetry = 10 * time.Millisecond
	// redialAfter is the silence that suggests that the peer has forgotten the link.
	redialAfter = 200 * time.Millisecond
	// datagramLife is how long a datagram waits for a handshake.
	datagramLife = 200 * time.Millisecond
	cookieLife   = 2 * time.Second
	// hintLife is how long a sighting keeps a handshake going.
	hintLife = 5 * time.Second
	// addressLife is how long a sighted address stays worth trying.
	addressLife = 30 * time.Second
	forgetAfter = time.Minute
)

// backOff doubles the wait on every second try: on a lossy network most
// failures are chance, and doubling each time would make the tail long.
func backOff(first time.Duration, tries int, limit time.Duration) time.Duration {
	return max(first, min(first<<min(tries/2, 16), limit))
}

// roundTrip smooths measured round trips as TCP does (RFC 6298).
type roundTrip struct {
	mean, deviation time.Duration
	measured        bool
}

// guess sets a value that the first sample replaces. Handshakes happen while
// processes start, so their times are often far too long.
func (r *roundTrip) guess(d time.Duration) { *r = roundTrip{mean: d, deviation: d / 2} }

func (r *roundTrip) sample(d time.Duration) {
	if !r.measured {
		r.guess(d)
		r.measured = true
		return
	}
	r.deviation += ((r.mean - d).Abs() - r.deviation) / 4
	r.mean += (d - r.mean) / 8
}

// timeout is how long to wait for an ack.
func (r *roundTrip) timeout() time.Duration {
	return r.mean + max(4*r.deviation, timerSlack) + ackDelay
}
