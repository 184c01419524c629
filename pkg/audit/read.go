package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// clockSlack allows for a NATS server whose clock is behind a recorder's.
const clockSlack = time.Minute

// cursor is a place in one trail.
type cursor struct {
	trail   *bus.TrailReader
	next    uint64
	records []Record
}

// Read passes emit the matching records of a team, or with no team of all, oldest first.
func Read(ctx context.Context, b *bus.Bus, team string, filter Filter, emit func(Record) error) error {
	trails, err := trailsOf(ctx, b, team)
	if err != nil {
		return err
	}
	var cursors []*cursor
	for _, trail := range trails {
		c := &cursor{}
		if c.trail, err = b.OpenTrail(ctx, trail); err != nil {
			return err
		}
		if c.next, err = c.trail.Find(ctx, filter.Since.Add(-clockSlack)); err != nil {
			return err
		}
		if err := c.fill(ctx, filter); err != nil {
			return err
		}
		cursors = append(cursors, c)
	}
	for {
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.records) == 0 })
		if len(cursors) == 0 {
			return nil
		}
		c := slices.MinFunc(cursors, func(a, b *cursor) int { return a.records[0].Time.Compare(b.records[0].Time) })
		if err := emit(c.records[0]); err != nil {
			return err
		}
		c.records = c.records[1:]
		if err := c.fill(ctx, filter); err != nil {
			return err
		}
	}
}

// fill leaves the cursor with no record only at the end of its trail.
func (c *cursor) fill(ctx context.Context, filter Filter) error {
	for ; len(c.records) == 0 && c.next <= c.trail.Last; c.next++ {
		records, _, err := readBatch(ctx, c.trail, c.next)
		if err != nil {
			return err
		}
		c.records = slices.DeleteFunc(records, func(r Record) bool { return !filter.matches(r) })
	}
	return nil
}

func trailsOf(ctx context.Context, b *bus.Bus, team string) ([]bus.Trail, error) {
	if team != "" {
		return []bus.Trail{{Team: team}, {Team: team, Changes: true}}, nil
	}
	trails, err := b.Trails(ctx)
	return slices.Collect(maps.Keys(trails)), err
}

// readBatch returns a batch's records and when they were stored, or zero values if it is gone.
func readBatch(ctx context.Context, trail *bus.TrailReader, number uint64) (records []Record, stored time.Time, err error) {
	batch, stored, err := trail.Batch(ctx, number)
	if batch == nil {
		return nil, stored, err
	}
	if batch, err = s2.Decode(nil, batch); err != nil {
		return nil, stored, err
	}
	for line := range bytes.Lines(batch) {
		var record Record
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, stored, err
		}
		records = append(records, record)
	}
	return records, stored, nil
}
