//go:build !linux

package lab

import (
	"errors"
	"os"
)

type system struct{}

func newNetwork() (*os.File, error)          { return nil, errors.ErrUnsupported }
func inNetwork(*os.File, func() error) error { return errors.ErrUnsupported }
func boot(*os.File, string) (*system, error) { return nil, errors.ErrUnsupported }
func (*system) enter(func() error) error     { return errors.ErrUnsupported }
func (*system) halt()                        {}
func (*Disk) attach() error                  { return errors.ErrUnsupported }
