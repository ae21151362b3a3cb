package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func acquireCommand() *cli.Command {
	flags := []cli.Flag{
		durationFlag("for", "end the booking after `D` (default: when released)"),
		noteFlag(),
		&cli.BoolFlag{Name: "extend", Usage: "make your booking of NAME last --for from now; it never shortens"},
	}
	flags = append(append(flags, waitFlags()...), poolFlags()...)
	return &cli.Command{
		Name:      "acquire",
		Usage:     "book a name, and return with it held",
		UsageText: "peer acquire [flags] NAME\npeer acquire [flags] --any A,B,C\npeer acquire --extend [--for D] NAME",
		Description: `A booking belongs to this user on this machine. It outlives reboots and power cuts.
Prints the fencing token and, if there was a choice, a tab and the name or slot it got.

Examples:
  peer acquire --for 4h --note "flashing v2" board-3
  peer acquire --extend --for 2h board-3
  peer acquire -n --any board-1,board-2,board-3
  peer acquire --slots 1 reboot && reboot    # and 'peer release reboot' after boot`,
		Flags:  append(flags, jsonFlag(), socketFlag()),
		Action: runAcquire,
	}
}

// booked is what acquire prints.
type booked struct {
	Name  string     `json:"name"`
	Fence peer.Fence `json:"fence,string"`
	Slot  *int       `json:"slot,omitempty"`
}

func runAcquire(ctx context.Context, c *cli.Command) error {
	if c.Bool("extend") {
		return runExtend(ctx, c)
	}
	r, rest, err := readRequest(c)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return usageErrorf("unexpected argument %q: acquire takes one NAME or --any; to run a command, use 'peer lock'", rest[0])
	}
	return withPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		booking, err := await(ctx, client, r, func(ctx context.Context, options ...peer.Option) (peer.Booking, error) {
			options = append(options, peer.Note(c.String("note")))
			if c.IsSet("for") {
				options = append(options, peer.For(valueOf[time.Duration](c, "for")))
			}
			if r.any {
				return client.AcquireAny(ctx, r.names, options...)
			}
			return client.Acquire(ctx, r.names[0], options...)
		})
		if err != nil {
			return err
		}
		result := booked{Name: booking.Name, Fence: booking.Fence}
		if r.slots > 0 {
			result.Slot = &booking.Slot
		}
		return printResult(c, result, func(b booked) string {
			switch {
			case r.any:
				return fmt.Sprintf("%d\t%s\n", b.Fence, safe(b.Name))
			case r.slots > 1:
				return fmt.Sprintf("%d\t%d\n", b.Fence, *b.Slot)
			}
			return fmt.Sprintln(b.Fence)
		})
	})
}

func runExtend(ctx context.Context, c *cli.Command) error {
	for _, flag := range []string{"note", "nonblock", "wait", "conflict-exit-code", "slots", "any", "json"} {
		if err := exclusive(c, "extend", flag); err != nil {
			return err
		}
	}
	name, err := nameOperand(c)
	if err != nil {
		return err
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		return client.ExtendBooking(ctx, name, valueOf[time.Duration](c, "for"))
	})
}

func releaseCommand() *cli.Command {
	return &cli.Command{
		Name:      "release",
		Usage:     "end your booking of a name",
		UsageText: "peer release [--fence TOKEN] NAME",
		Description: `Works for the user who made the booking, on the same machine. Exits 1 if there is none.

Examples:
  peer release board-3
  token=$(peer acquire deploy); ./deploy; peer release --fence "$token" deploy`,
		Flags: []cli.Flag{fenceFlag("fence", "release only the booking with this `TOKEN`"), socketFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			name, err := nameOperand(c)
			if err != nil {
				return err
			}
			return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
				return client.ReleaseBooking(ctx, name, valueOf[peer.Fence](c, "fence"))
			})
		},
	}
}

func breakCommand() *cli.Command {
	return &cli.Command{
		Name:      "break",
		Usage:     "take a name away from its holder",
		UsageText: "peer break [--fence TOKEN] NAME",
		Description: `Stops the holder first, or waits out its deadline; then the queue is served.
It is for the owner, root and the peer's own user, on any machine. The holder is told who broke it.

Examples:
  peer break board-3
  peer break --fence 103079215107 board-3    # the token that 'peer locks' showed`,
		Flags: []cli.Flag{fenceFlag("fence", "refuse unless the holder still has this `TOKEN`"), socketFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			name, err := nameOperand(c)
			if err != nil {
				return err
			}
			return withPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
				slow := time.AfterFunc(time.Second, func() { hint(c, "waiting for the holder of %s to stop", name) })
				defer slow.Stop()
				return client.Break(ctx, name, valueOf[peer.Fence](c, "fence"))
			})
		},
	}
}
