package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// One request reads about budget records at most, where fetching a batch counts as batchCost of them.
const budget, batchCost = 20_000, 10

// lateBy is the longest that a record is expected to wait for NATS.
const lateBy = time.Hour

// Place is how far back each trail that has more has been read: the number of a batch, and how many of
// its last records were taken.
type Place map[string][2]uint64

// backward is a place in one trail. Its records are those of the batch that are not taken yet.
type backward struct {
	name         string
	trail        *bus.TrailReader
	batch, taken uint64
	records      []Record
}

// ReadBack returns matching records of a team, or with no team of all, newest first, and the place to go on from,
// which is empty at the end. Where few records match, it returns before it has as many as the limit, or any.
func ReadBack(ctx context.Context, b *bus.Bus, team string, filter Filter, from Place, limit int) ([]Record, Place, error) {
	cursors, err := openBackward(ctx, b, team, filter, from)
	if err != nil {
		return nil, nil, err
	}
	records := []Record{}
	for left := budget + batchCost*len(cursors); ; left-- {
		for _, c := range cursors {
			if len(c.records) == 0 {
				if err := c.fill(ctx, filter); err != nil {
					return nil, nil, err
				}
				left -= batchCost
			}
		}
		cursors = slices.DeleteFunc(cursors, func(c *backward) bool { return len(c.records) == 0 })
		if len(cursors) == 0 || left <= 0 {
			break
		}
		c := slices.MaxFunc(cursors, func(a, b *backward) int { return a.newest().Time.Compare(b.newest().Time) })
		if filter.matches(c.newest()) {
			if len(records) == limit {
				break
			}
			records = append(records, c.newest())
		}
		c.drop()
	}
	next := Place{}
	for _, c := range cursors {
		next[c.name] = [2]uint64{c.batch, c.taken}
	}
	return records, next, nil
}

func openBackward(ctx context.Context, b *bus.Bus, team string, filter Filter, from Place) (cursors []*backward, _ error) {
	trails, err := trailsOf(ctx, b, team)
	if err != nil {
		return nil, err
	}
	for _, trail := range trails {
		c := &backward{name: fmt.Sprint(trail.Team, trail.Changes)}
		at, more := from[c.name]
		if from != nil && !more {
			continue
		}
		if c.trail, err = b.OpenTrail(ctx, trail); err != nil {
			return nil, err
		}
		c.batch, c.taken = at[0], at[1]
		if from == nil {
			c.batch = c.trail.Last
		}
		if from == nil && !filter.Until.IsZero() {
			if c.batch, err = c.trail.Find(ctx, filter.Until.Add(lateBy)); err != nil {
				return nil, err
			}
			c.batch = min(c.batch, c.trail.Last)
		}
		cursors = append(cursors, c)
	}
	return cursors, nil
}

func (c *backward) newest() Record { return c.records[len(c.records)-1] }

// drop moves past the newest record.
func (c *backward) drop() {
	c.records = c.records[:len(c.records)-1]
	c.taken++
	if len(c.records) == 0 {
		c.batch--
		c.taken = 0
	}
}

// fill leaves the cursor with no record only at the start of its trail, or of the filter's time.
func (c *backward) fill(ctx context.Context, filter Filter) error {
	records, stored, err := readBatch(ctx, c.trail, c.batch)
	if !stored.Before(filter.Since.Add(-clockSlack)) && c.taken < uint64(len(records)) {
		c.records = records[:uint64(len(records))-c.taken]
	}
	return err
}
