package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func withTrails(t *testing.T) job.Platform {
	p := storetest.New(t)
	if err := p.Bus.Retain(t.Context(), audit.DefaultRetention()); err != nil {
		t.Fatal(err)
	}
	return p
}

// appendBatch stores records as a recorder would, but with the times that they have.
func appendBatch(t *testing.T, p job.Platform, trail bus.Trail, records ...audit.Record) {
	t.Helper()
	var batch bytes.Buffer
	for _, record := range records {
		if err := json.NewEncoder(&batch).Encode(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.Bus.Append(t.Context(), trail, s2.Encode(nil, batch.Bytes())); err != nil {
		t.Fatal(err)
	}
}

func TestPagesGiveEachRecordOnceNewestFirst(t *testing.T) {
	p, now := withTrails(t), time.Now()
	var want []string
	for n := range 12 {
		var batch []audit.Record
		for i := range 1 + n%4 {
			now = now.Add(time.Millisecond)
			batch = append(batch, audit.Record{Time: now, Action: fmt.Sprint(n, i), Server: []string{"wanted", "other"}[i%2]})
			if i%2 == 0 {
				want = slices.Insert(want, 0, fmt.Sprint(n, i))
			}
		}
		appendBatch(t, p, bus.Trail{Team: "team", Changes: n%3 == 0}, batch...)
	}
	appendBatch(t, p, bus.Trail{Team: "another"}, audit.Record{Time: now, Server: "wanted"})
	for _, limit := range []int{100, len(want), 5, 1} {
		var got []string
		for place := audit.Place(nil); place == nil || len(place) > 0; {
			records, next, err := audit.ReadBack(t.Context(), p.Bus, "team", audit.Filter{Server: "wanted"}, place, limit)
			if place = next; err != nil || len(records) != min(limit, len(want)-len(got)) {
				t.Fatalf("limit %d: a page of %d, %v", limit, len(records), err)
			}
			for _, record := range records {
				got = append(got, record.Action)
			}
			appendBatch(t, p, bus.Trail{Team: "team"}, audit.Record{Time: now, Server: "other"})
		}
		if !slices.Equal(got, want) {
			t.Errorf("limit %d: got %q, want %q", limit, got, want)
		}
	}
}

func TestCallsAreCountedByTheMinuteAtABoundedCost(t *testing.T) {
	p, now, trail := withTrails(t), time.Now(), bus.Trail{Team: "team"}
	call := func(ago time.Duration, server, member string, outcome audit.Outcome, ms float64) audit.Record {
		return audit.Record{Time: now.Add(-ago), Kind: audit.Call, Server: server, MemberID: member, Outcome: outcome, Duration: ms}
	}
	var tallies audit.Tallies
	check := func(member string, minute int, want audit.Bucket, wantPartial bool) {
		t.Helper()
		buckets, partial, err := tallies.LastHour(t.Context(), p.Bus, "team", "s", member, now)
		if err != nil || len(buckets) != 60 {
			t.Fatalf("%d buckets, %v", len(buckets), err)
		}
		got := buckets[minute]
		if !got.Time.Equal(now.Truncate(time.Minute).Add(time.Duration(minute-59)*time.Minute)) || partial != wantPartial ||
			got.Calls != want.Calls || got.Failures != want.Failures ||
			math.Abs(got.Median-want.Median) > want.Median/100 || math.Abs(got.P95-want.P95) > want.P95/100 {
			t.Errorf("got %+v, partial %v; want %+v, %v", got, partial, want, wantPartial)
		}
	}
	check("", 59, audit.Bucket{}, false)
	var batch []audit.Record
	for ms := range 99 {
		batch = append(batch, call(2*time.Minute, "s", "ann", audit.OK, float64(ms+1)))
	}
	appendBatch(t, p, trail, batch...)
	appendBatch(t, p, trail, call(2*time.Minute, "s", "bob", audit.ToolError, 100), call(2*time.Minute, "s", "bob", audit.Refused, 0), call(time.Hour, "s", "bob", audit.OK, 1))
	for range 5 {
		appendBatch(t, p, trail, slices.Repeat([]audit.Record{call(0, "busy", "ann", audit.OK, 1)}, 5000)...)
	}
	if records, next, err := audit.ReadBack(t.Context(), p.Bus, "team", audit.Filter{Server: "s"}, nil, 10); len(records) != 0 || len(next) == 0 || err != nil {
		t.Errorf("a page did not stop within its budget: %d records, next %v, %v", len(records), next, err)
	}
	check("", 57, audit.Bucket{}, true)
	appendBatch(t, p, trail, call(0, "s", "ann", audit.Failed, 7))
	check("", 57, audit.Bucket{Calls: 101, Failures: 2, Median: 50, P95: 95}, false)
	check("bob", 57, audit.Bucket{Calls: 2, Failures: 2, Median: 100, P95: 100}, false)
	check("", 0, audit.Bucket{}, false)
	appendBatch(t, p, trail, audit.Record{Time: now, Kind: audit.Loss})
	check("", 59, audit.Bucket{Calls: 1, Failures: 1, Median: 7, P95: 7}, true)
}
