package mutex

import (
	"slices"

	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
)

// noPermission is the permission that covers no mode.
const noPermission ids.Mode = 0

// covers reports whether a permission lets its owner hold the name in mode.
func covers(permission, mode ids.Mode) bool {
	return permission == ids.Exclusive || permission == mode
}

// afterYield is what is left of a permission from a member once that member
// has been given one in mode. The two never conflict.
func afterYield(permission, mode ids.Mode) ids.Mode {
	if mode == ids.Exclusive || !covers(permission, mode) {
		return noPermission
	}
	return mode
}

// permissions holds, for one name, the permission from each other member.
// While they are all alike, as on a held name, they take no room per member.
type permissions struct {
	each []ids.Mode // by position in others; nil if all are alike
	all  ids.Mode
}

func (p *permissions) from(position int) ids.Mode {
	if p.each == nil {
		return p.all
	}
	return p.each[position]
}

// permissionStore lends out the room that differing permissions need.
type permissionStore struct {
	others int
	spare  freelist.Slices[ids.Mode]
}

func (s *permissionStore) set(p *permissions, position int, mode ids.Mode) {
	if p.from(position) == mode {
		return
	}
	if p.each == nil {
		p.each = slices.Grow(s.spare.Get(), s.others)[:s.others]
		for i := range p.each {
			p.each[i] = p.all
		}
	}
	p.each[position] = mode
}

// level lowers differing permissions to mode. Giving up a permission is always safe.
func (s *permissionStore) level(p *permissions, mode ids.Mode) {
	if p.each != nil {
		s.spare.Put(p.each)
		*p = permissions{all: mode}
	}
}
