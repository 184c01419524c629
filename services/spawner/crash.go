package spawner

import (
	"slices"
	"time"
)

const (
	crashWindow = 5 * time.Minute
	maxCrashes  = 4
)

// crashes is an instance's recent history of dying.
type crashes struct {
	times  []time.Time
	reason string // of the last one
}

func (c *crashes) add(now time.Time, reason string) {
	c.times = slices.DeleteFunc(c.times, func(t time.Time) bool { return now.Sub(t) >= crashWindow })
	c.times, c.reason = append(c.times, now), reason
}

// next is the earliest time for another start.
func (c *crashes) next() time.Time {
	switch n := len(c.times); n {
	case 0:
		return time.Time{}
	case maxCrashes:
		return c.times[0].Add(crashWindow)
	default:
		return c.times[n-1].Add([...]time.Duration{time.Second, 5 * time.Second, 15 * time.Second}[n-1])
	}
}

// exhausted reports whether calls are refused instead of waiting for that start.
func (c *crashes) exhausted(now time.Time) bool {
	return len(c.times) == maxCrashes && now.Before(c.next())
}
