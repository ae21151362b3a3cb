// Probe is a small program for the benchmark to start, and to time.
//
//	probe run CMD          starts CMD and waits for it, as any Go wrapper must
//	probe hold LOG NAME    appends "NAME UNIX-NANOSECONDS ALONE" to LOG, and stays
//
// ALONE is false if another probe is still holding the same LOG.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "run":
		err = exec.Command(args[1]).Run()
	case len(args) == 3 && args[0] == "hold":
		err = hold(args[1], args[2])
	default:
		err = errors.New("usage: probe run CMD | probe hold LOG NAME")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func hold(path, name string) error {
	started := time.Now()
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	alone := syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	if _, err := fmt.Fprintln(log, name, started.UnixNano(), alone); err != nil {
		return err
	}
	time.Sleep(10 * time.Minute)
	return nil
}
