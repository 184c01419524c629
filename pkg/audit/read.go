package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// clockSlack allows for a NATS server whose clock is behind a recorder's.
const clockSlack = time.Minute

// cursor is a place in one trail.
type cursor struct {
	next    func() ([]byte, error)
	records []Record
}

// Read passes emit the matching records of a team, or with no team of all, oldest first.
func Read(ctx context.Context, b *bus.Bus, team string, filter Filter, emit func(Record) error) error {
	trails, err := b.Trails(ctx)
	if err != nil {
		return err
	}
	var cursors []*cursor
	for trail, used := range trails {
		if !used || team != "" && trail.Team != team {
			continue
		}
		next, err := b.ReadTrail(ctx, trail, filter.Since.Add(-clockSlack))
		if err != nil {
			return err
		}
		c := &cursor{next: next}
		if err := c.fill(filter); err != nil {
			return err
		}
		cursors = append(cursors, c)
	}
	for {
		if cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.records) == 0 }); len(cursors) == 0 {
			return nil
		}
		c := slices.MinFunc(cursors, func(a, b *cursor) int { return a.records[0].Time.Compare(b.records[0].Time) })
		if err := emit(c.records[0]); err != nil {
			return err
		}
		c.records = c.records[1:]
		if err := c.fill(filter); err != nil {
			return err
		}
	}
}

// fill leaves the cursor with no record only at the end of its trail.
func (c *cursor) fill(filter Filter) error {
	for len(c.records) == 0 {
		batch, err := c.next()
		if batch == nil {
			return err
		}
		if batch, err = s2.Decode(nil, batch); err != nil {
			return err
		}
		for line := range bytes.Lines(batch) {
			var record Record
			if err := json.Unmarshal(line, &record); err != nil {
				return err
			}
			if filter.matches(record) {
				c.records = append(c.records, record)
			}
		}
	}
	return nil
}
