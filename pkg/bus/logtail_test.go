package bus_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func TestTheTailIsTheEndOfTheLog(t *testing.T) {
	p, epoch := storetest.New(t), time.Now().UTC().Truncate(time.Hour)
	written, clock := map[bus.Log][]bus.Line{}, 0
	add := func(server, member string, batches, size int) {
		for range batches {
			var batch []bus.Line
			for range size {
				clock++
				batch = append(batch, bus.Line{Time: epoch.Add(time.Duration(clock)), Text: fmt.Sprint(clock)})
			}
			data, _ := json.Marshal(batch)
			if _, err := p.Bus.JS.Publish(t.Context(), string(bus.RunLog(server, member)), data); err != nil {
				t.Fatal(err)
			}
			for _, log := range []bus.Log{bus.RunLog(server, member), bus.RunLog(server, "*")} {
				written[log] = append(written[log], batch...)
			}
		}
	}
	add("s", "a", 200, 3)
	add("s", "b", 5, 40)
	add("other", "a", 300, 1)
	add("s", "a", 1, 1)
	add("s", "b", 30, 1)
	add("other", "a", 9, 1)
	logs := []bus.Log{bus.RunLog("s", "a"), bus.RunLog("s", "b"), bus.RunLog("s", "*"), bus.RunLog("other", "a"), bus.RunLog("none", "*")}
	rapid.Check(t, func(r *rapid.T) {
		log, count := rapid.SampledFrom(logs).Draw(r, "log"), rapid.IntRange(1, 900).Draw(r, "count")
		since := epoch.Add(time.Duration(rapid.IntRange(0, clock).Draw(r, "since")))
		want := slices.DeleteFunc(slices.Clone(written[log]), func(line bus.Line) bool { return line.Time.Before(since) })
		var got []bus.Line
		err := p.Bus.TailLog(t.Context(), log, since, count, func(lines []bus.Line) error { got = lines; return nil })
		if want = want[max(0, len(want)-count):]; err != nil || !slices.Equal(got, want) {
			r.Fatalf("got %d lines, %v; want %d", len(got), err, len(want))
		}
	})

	before := p.Bus.Conn.Stats().InMsgs
	var got []bus.Line
	tailed := make(chan struct{})
	err := p.Bus.FollowLog(t.Context(), logs[0], time.Time{}, 5, func(context.Context) error { <-tailed; return nil }, func(lines []bus.Line) error {
		if got = append(got, lines...); len(got) == 5 {
			add("s", "a", 1, 2)
			close(tailed)
		}
		return nil
	})
	if all := written[logs[0]]; err != nil || !slices.Equal(got, all[len(all)-7:]) {
		t.Errorf("following from the tail gave %v, %v", got, err)
	}
	if read := p.Bus.Conn.Stats().InMsgs - before; read > 150 {
		t.Errorf("five lines of a log of 200 messages took %d messages", read)
	}
}
