package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

func checkAdmin(op api.Op, caller *api.Caller) error {
	if caller.Admin {
		return nil
	}
	return api.Errorf(api.ErrDenied, "only root and the peer's own user may %s: run it with sudo", op.Verb)
}

func checkPolicy(op api.Op) error {
	if op.Name == "" {
		return api.Errorf(api.ErrInvalid, "the pattern is empty: give a name or a glob, such as 'board-*'")
	}
	if op.Algorithm >= ids.Algorithms {
		return api.Errorf(api.ErrInvalid, "unknown %v: use broadcast, central or ring", op.Algorithm)
	}
	return checkPattern(op.Name)
}

func (e *Engine) forget(op *operation) {
	var found []string
	var node ids.Node
	for _, v := range e.roster.View().Voters {
		if v.Name == op.Name || v.Node.String() == op.Name {
			found, node = append(found, v.Node.String()), v.Node
		}
	}
	switch {
	case len(found) == 0:
		e.finish(op, api.Errorf(api.ErrRefused, "no voter is called %q, and other machines need no forgetting: `peer status` lists the absent voters", op.Name))
	case len(found) > 1:
		e.finish(op, api.Errorf(api.ErrRefused, "%d voters are called %q: give one of the ids %s", len(found), op.Name, strings.Join(found, ", ")))
	case node == e.config.Node:
		e.finish(op, api.Errorf(api.ErrRefused, "%q is this machine: use `peer leave`", op.Name))
	default:
		e.command(roster.Forget{Node: node})(op)
	}
}

// leave gives up this node's vote, and then stops the peer for good.
func (e *Engine) leave(op *operation) {
	stop := func(now clock.Instant, err error) {
		if err == nil {
			e.stop(now, true)
		}
		e.finish(op, err)
	}
	view := e.roster.View()
	alone := !slices.ContainsFunc(view.Members, func(m roster.Member) bool { return m.Node != e.config.Node })
	if view.IsVoter(e.config.Node) && (!alone || len(view.Voters) > 1) {
		e.submit(roster.Forget{Node: e.config.Node}, stop)
	} else {
		stop(e.now, nil)
	}
}

func (e *Engine) recover(floor api.Fence) error {
	defer e.settle()
	err := e.roster.Recover(e.now, ids.Stamp(floor).Epoch())
	if err != nil && !errors.As(err, new(*api.Error)) {
		return api.Errorf(api.ErrRefused, "%v", err)
	}
	return err
}
