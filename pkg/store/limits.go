package store

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Limit names one bound on a team.
type Limit string

// The limits.
const (
	LimitServers   Limit = "servers"
	LimitInstances Limit = "instances" // awake at once
	LimitMemory    Limit = "memory"    // bytes that those use together
	LimitBuilds    Limit = "builds"    // at once
	LimitCalls     Limit = "calls"     // a second
)

// Limits lists them all.
func Limits() []Limit {
	return []Limit{LimitServers, LimitInstances, LimitMemory, LimitBuilds, LimitCalls}
}

// Default is a limit's value for a team that has none of its own, or 0 if there is no such limit.
func (l Limit) Default() int64 {
	switch l {
	case LimitServers:
		return 5000
	case LimitInstances:
		return 1000
	case LimitMemory:
		return 64 << 30
	case LimitBuilds:
		return 16
	case LimitCalls:
		return 100_000
	}
	return 0
}

// Format shows a value of the limit as a user would give it.
func (l Limit) Format(value int64) string {
	if l == LimitMemory {
		return humanize.IBytes(uint64(max(0, value)))
	}
	return strconv.FormatInt(value, 10)
}

// Limit returns the value in force.
func (t Team) Limit(l Limit) int64 {
	if value, set := t.Limits[l]; set {
		return value
	}
	return l.Default()
}

// AtLimit tells a user which limit was met, and who can raise it.
func (t Team) AtLimit(l Limit) string {
	return fmt.Sprintf("the team %s is at its limit on %s (%s), which an operator can raise with slipway team limit set %[2]s VALUE --team %[1]s",
		t.Name, l, l.Format(t.Limit(l)))
}
