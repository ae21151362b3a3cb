package web

import (
	"context"
	"encoding/json/v2"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/peer/peer"
)

const (
	// fleetTime bounds one request. Zincati asks again after a failure.
	fleetTime = 10 * time.Second
	// turnTime frees a group whose turn was taken by a peer that then died.
	turnTime    = 3 * fleetTime
	maxClientID = 255
	// maxFleetRequests leaves connections for others, since these need no credential.
	maxFleetRequests = 256
)

// fleetLock speaks the protocol by which Zincati asks for leave to reboot.
//
// A reboot slot is a booking of fleetlock/GROUP whose note names the client. It
// is kept in the cluster alone, so any peer can answer for any client, and the
// peer that made the booking may reboot too.
type fleetLock struct {
	client   *peer.Client
	groups   Groups
	requests quota
}

// fleetClient is the client_params of a request.
type fleetClient struct {
	ID    string `json:"id"`
	Group string `json:"group"`
}

func (c fleetClient) name() string { return "fleetlock/" + c.Group }
func (c fleetClient) note() string { return "reboot of " + c.ID }

func parseFleetClient(body []byte) (fleetClient, error) {
	var request struct {
		Client fleetClient `json:"client_params"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return fleetClient{}, badJSON(body, err, `{"client_params": {"id": "node-1", "group": "default"}}`)
	}
	c := request.Client
	switch {
	case c.ID == "" || len(c.ID) > maxClientID || strings.Contains(c.ID, "\x00"):
		return c, invalidf("client_params.id is missing or unfit: give 1 to %d bytes of text", maxClientID)
	case !isGroupName(c.Group):
		return c, invalidf("client_params.group is missing or unfit: give 1 to %d letters, digits, dots and dashes", maxGroupName)
	}
	return c, nil
}

// fleetStep acts for a client that has the given slots.
type fleetStep func(ctx context.Context, c fleetClient, booked []peer.Party) error

func (f *fleetLock) handle(step fleetStep) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if len(f.groups) == 0 {
			return refusef(http.StatusNotFound, "fleetlock_off", "this peer does not serve FleetLock: start it with --fleetlock")
		}
		if r.Header.Get("Fleet-Lock-Protocol") != "true" {
			return invalidf("the header 'fleet-lock-protocol: true' is missing: add it")
		}
		body, err := readBody(w, r)
		if err != nil {
			return err
		}
		c, err := parseFleetClient(body)
		if err != nil {
			return err
		}
		if f.groups[c.Group] == 0 {
			known := strings.Join(slices.Sorted(maps.Keys(f.groups)), ", ")
			return refusef(http.StatusBadRequest, "unknown_group", "there is no reboot group %q: use one of %s, or add it to --fleetlock-groups", c.Group, known)
		}
		if err := f.inTurn(r.Context(), c, step); err != nil {
			return err
		}
		return answer(w, http.StatusOK, struct{}{})
	}
}

// inTurn runs one request of a group at a time, in the whole cluster, so that a
// client that asks two peers gets one slot. The turn is itself a booking: once
// that is recorded, this peer knows of every slot booked or freed before.
func (f *fleetLock) inTurn(ctx context.Context, c fleetClient, step fleetStep) error {
	if err := f.requests.enter(); err != nil {
		return err
	}
	defer f.requests.leave()
	ctx, cancel := context.WithTimeout(ctx, fleetTime)
	defer cancel()
	turn, err := f.client.Acquire(ctx, c.name()+"/turn", peer.For(turnTime), peer.Program("fleetlock"))
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fleetTime)
		defer cancel()
		_ = f.client.ReleaseBooking(ctx, turn.Name, turn.Fence) // or it runs out
	}()

	listing, err := f.client.Locks(ctx, peer.QuoteName(c.name()))
	if err != nil {
		return err
	}
	var booked []peer.Party
	for _, lock := range listing.Locks {
		for _, holder := range lock.Holders {
			if holder.Booking && holder.Note == c.note() {
				booked = append(booked, holder)
			}
		}
	}
	return step(ctx, c, booked)
}

func (f *fleetLock) lock(ctx context.Context, c fleetClient, booked []peer.Party) error {
	if len(booked) > 0 {
		return nil
	}
	slots := f.groups[c.Group]
	_, err := f.client.Acquire(ctx, c.name(), peer.Slots(slots), peer.Try(), peer.Note(c.note()), peer.Program("fleetlock"))
	if errors.Is(err, peer.ErrBusy) {
		return refusef(http.StatusConflict, "failed_lock_semaphore_full", "no reboot slot of group %q is free (it has %d): `peer locks %s` shows who has them", c.Group, slots, c.name())
	}
	return err
}

// unlock breaks the booking, since another peer may have made it.
func (f *fleetLock) unlock(ctx context.Context, c fleetClient, booked []peer.Party) error {
	for _, slot := range booked {
		if err := f.client.Break(ctx, c.name(), slot.Fence); err != nil && !errors.Is(err, peer.ErrNotHeld) {
			return err
		}
	}
	return nil
}
