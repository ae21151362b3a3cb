package demo

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	// printTime is how long the narrated turns hold the lock.
	printTime = 250 * time.Millisecond
	// increments is how often each machine adds to the counter.
	increments = 200
)

// tour is the narrated demo.
func (s *stage) tour() error {
	for _, act := range []func() error{s.found, s.elect, s.takeTurns, s.count, s.failOver, s.comeBack} {
		if err := act(); err != nil {
			return err
		}
	}
	s.say("\nChecked throughout: never two holders, never two leaders, and every token above the last.")
	s.say("Next: 'peer demo --keep' to try the commands, or 'peer demo bully' to see the messages.")
	return nil
}

func since(t time.Time) time.Duration { return time.Since(t).Round(time.Millisecond) }

func (s *stage) found() error {
	s.say("1. Three peers start, each a real process on loopback.        peer up --expect 3")
	began := time.Now()
	if err := s.cluster.up(s.ctx); err != nil {
		return err
	}
	for m, each := range s.cluster.machines {
		s.say("   %-5s  rank %d  %s  pid %d", names[m], rank(m), s.cluster.address(m), each.process.Pid)
	}
	s.say("   They formed a cluster in %v.", since(began))
	return nil
}

func (s *stage) elect() error {
	s.say("\n2. They stand for election, and the highest rank wins.        peer elect %s", electionName)
	for m := range machines {
		s.stand(m)
		fence, err := s.leads(m)
		if err != nil {
			return err
		}
		outcome := "and leads"
		if m > alpha {
			outcome = fmt.Sprintf("and leads once %s has stopped", names[m-1])
		}
		s.say("   %-5s  stands, %-34s token %d", names[m], outcome, fence)
	}
	return nil
}

// everyone runs work for all the machines at once.
func (s *stage) everyone(work func(m int) error) error {
	var all sync.WaitGroup
	for m := range machines {
		all.Go(func() {
			if err := work(m); err != nil {
				s.fail(err)
			}
		})
	}
	all.Wait()
	return s.ctx.Err()
}

func (s *stage) takeTurns() error {
	s.say("\n3. All three want one lock at once, and take turns.           peer lock %s", lockName)
	began := time.Now()
	return s.everyone(func(m int) error {
		hold, err := s.take(m)
		if err != nil {
			return err
		}
		s.say("   %-5s  %-42s token %d", names[m], fmt.Sprintf("waits %v, then holds it for %v", since(began), printTime), hold.Fence())
		time.Sleep(printTime)
		return s.give(hold)
	})
}

// count shows that no update to a file is lost, though only the lock protects it.
func (s *stage) count() error {
	counter, err := os.Create(s.cluster.path("counter"))
	if err != nil {
		return err
	}
	defer counter.Close()
	began := time.Now()
	err = s.everyone(func(m int) error {
		for range increments {
			hold, err := s.take(m)
			if err != nil {
				return err
			}
			if _, err := counter.WriteAt([]byte(strconv.Itoa(readCounter(counter)+1)), 0); err != nil {
				return err
			}
			if err := s.give(hold); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	total := readCounter(counter)
	if total != machines*increments {
		return fmt.Errorf("the counter is %d, not %d: this is a bug, please report it", total, machines*increments)
	}
	s.say("   Under that lock, each adds 1 to a file %d times. It reads %d, after %v.", increments, total, since(began))
	return nil
}

// readCounter gives 0 for a file that is empty or unreadable; the final total shows up the latter.
func readCounter(file *os.File) int {
	text, _ := os.ReadFile(file.Name())
	n, _ := strconv.Atoi(string(text))
	return n
}

func (s *stage) failOver() error {
	s.say("\n4. The leader dies with no warning.                           kill -9 %d", s.cluster.machines[gamma].process.Pid)
	began := time.Now()
	s.cluster.kill(gamma)
	s.say("   gamma  is dead; the others wait out its lease, in case it is only cut off")
	fence, err := s.leads(beta)
	if err != nil {
		return err
	}
	s.say("   beta   %-42s token %d", fmt.Sprintf("takes over after %v", since(began)), fence)
	hold, err := s.take(alpha)
	if err != nil {
		return err
	}
	s.say("   alpha  %-42s token %d", "still gets the lock: two are a majority", hold.Fence())
	return s.give(hold)
}

func (s *stage) comeBack() error {
	s.say("\n5. The highest rank starts again.")
	if err := s.cluster.up(s.ctx); err != nil {
		return err
	}
	s.stand(gamma)
	fence, err := s.leads(gamma)
	if err != nil {
		return err
	}
	s.say("   gamma  %-42s token %d", "rejoins, and leads once beta has stopped", fence)
	return nil
}
