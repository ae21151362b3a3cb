package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

const (
	// tellAfter is how long a wait lasts before it is worth saying who is in the way.
	tellAfter = 200 * time.Millisecond
	// lookupTimeout bounds a question that only explains a wait, such as who that is.
	lookupTimeout = time.Second
)

// waitFlags are flock(1)'s flags for how long to wait.
func waitFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "nonblock", Aliases: []string{"n", "nb", "nonblocking"}, Usage: "fail rather than wait behind a holder"},
		parsedFlag("wait", "fail after waiting for `D`, as in 2.5 or 500ms", parseDuration, "w", "timeout"),
		numberFlag("conflict-exit-code", "exit with `N`, not 1, when -n or -w fails", 0, 255, "E"),
		&cli.BoolFlag{Name: "verbose", Usage: "say who is in the way and how long it took, terminal or not"},
	}
}

// poolFlags ask for one of several things.
func poolFlags() []cli.Flag {
	return []cli.Flag{
		numberFlag("slots", "let `N` hold NAME at a time, each with its own slot", 1, peer.MaxSlots),
		namesFlag("any", "in place of NAME, the first free one of `A,B,C`"),
	}
}

// request is what to wait for, and for how long.
type request struct {
	// names is NAME alone, or the list of --any or --all.
	names    []string
	any, all bool
	election bool
	slots    int
	try      bool
	limit    time.Duration // zero: none
	conflict int
	verbose  bool
}

// readRequest reads NAME, and those of waitFlags, poolFlags and --all that the
// command has. It also returns the operands after NAME.
func readRequest(c *cli.Command) (*request, []string, error) {
	r := &request{
		any:      c.IsSet("any"),
		all:      c.IsSet("all"),
		election: c.Name == "elect",
		slots:    valueOf[int](c, "slots"),
		limit:    valueOf[time.Duration](c, "wait"),
		conflict: exitNo,
		verbose:  c.Bool("verbose"),
	}
	r.try = c.Bool("nonblock") || (c.IsSet("wait") && r.limit == 0)
	if c.IsSet("conflict-exit-code") {
		r.conflict = valueOf[int](c, "conflict-exit-code")
	}
	if err := exclusive(c, "slots", "any", "all"); err != nil {
		return nil, nil, err
	}
	if err := exclusive(c, "nonblock", "wait"); err != nil {
		return nil, nil, err
	}
	rest := c.Args().Slice()
	switch {
	case r.any:
		r.names = valueOf[[]string](c, "any")
	case r.all:
		r.names = valueOf[[]string](c, "all")
	case len(rest) == 0:
		return nil, nil, usageErrorf("NAME is missing: the usage is '%s'", synopsis(c))
	default:
		r.names, rest = rest[:1], rest[1:]
	}
	return r, rest, peer.CheckName(r.names[0])
}

func (r *request) String() string { return strings.Join(r.names, ",") }

// await calls take, which passes its options on to the client, and keeps the
// user informed meanwhile. The error it returns carries the right exit status.
func await[T any](ctx context.Context, client *peer.Client, r *request, take func(context.Context, ...peer.Option) (T, error)) (T, error) {
	began := time.Now()
	chatty := r.verbose || isTerminal(os.Stderr)
	waiting, stop := context.WithCancel(ctx)
	if r.limit > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(waiting, r.limit)
		defer cancel()
	}
	if chatty && !r.try {
		timer := time.AfterFunc(tellAfter, func() {
			if holders := r.holders(waiting, client); holders != "" && waiting.Err() == nil {
				notef("waiting: %s", holders)
			}
		})
		defer timer.Stop()
	}
	got, err := take(waiting, r.options()...)
	stop()

	switch {
	case err == nil && r.verbose:
		notef("getting %v took %s", r, brief(time.Since(began)))
	case isAny(err, peer.ErrNoQuorum, peer.ErrNoPeer):
	case isAny(err, peer.ErrBusy, context.DeadlineExceeded):
		// Like flock, say nothing to a script: cron would mail it.
		var why error
		if chatty {
			why = r.refusal(ctx, client)
		}
		err = exitWith(r.conflict, why)
	}
	return got, err
}

func (r *request) options() []peer.Option {
	var options []peer.Option
	if r.slots > 0 {
		options = append(options, peer.Slots(r.slots))
	}
	if r.try {
		return append(options, peer.Try())
	}
	if r.limit > 0 && !r.verbose {
		return options
	}
	var once sync.Once
	return append(options, peer.OnStall(func(reason string) {
		if reason != "" {
			once.Do(func() { notef("waiting for %v: %s", r, reason) })
		}
	}))
}

// refusal says why the request was not met.
func (r *request) refusal(ctx context.Context, client *peer.Client) error {
	holders := r.holders(ctx, client)
	if holders == "" {
		holders = fmt.Sprintf("%v is busy", r)
	}
	if r.try {
		return errors.New(holders)
	}
	return fmt.Errorf("gave up after %s: %s", brief(r.limit), holders)
}

// holders names the first few who hold the names, or is empty if none can be found.
func (r *request) holders(ctx context.Context, client *peer.Client) string {
	const most = 3
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found []string
	for _, name := range r.names {
		listing, err := client.Locks(ctx, peer.QuoteName(name))
		if err != nil {
			break
		}
		locks, verb := listing.Locks, "held"
		if r.election {
			locks, verb = listing.Elections, "led"
		}
		for _, lock := range locks {
			for _, holder := range lock.Holders {
				if len(found) == most {
					return strings.Join(append(found, "see 'peer locks' for more"), "; ")
				}
				text := fmt.Sprintf("%s has %s %s for %s", who(&holder), verb, name, brief(holder.Age.Duration()))
				if holder.Note != "" {
					text += fmt.Sprintf(" (%s)", holder.Note)
				}
				found = append(found, text)
			}
		}
	}
	return strings.Join(found, "; ")
}
