package audit_test

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

type rig struct {
	*testing.T
	job.Platform
}

func start(t *testing.T, keep bus.Retention) rig {
	t.Parallel()
	r := rig{t, storetest.New(t)}
	r.open(keep)
	return r
}

func (r *rig) open(keep bus.Retention) {
	recorder, err := audit.Open(r.Context(), r.Bus, r.Store, keep, r.Log)
	r.must(err)
	r.Audit = recorder
	r.Cleanup(func() { r.must(recorder.Close()) })
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) read(team string, filter audit.Filter) (records []audit.Record) {
	r.must(audit.Read(r.Context(), r.Bus, team, filter, func(record audit.Record) error { records = append(records, record); return nil }))
	return records
}

func (r rig) shows(team string, filter audit.Filter, want string) {
	r.Helper()
	var got []string
	for _, record := range r.read(team, filter) {
		got = append(got, record.Server)
	}
	if strings.Join(got, " ") != want {
		r.Errorf("%+v of %q gave %q, want %q", filter, team, got, want)
	}
}

func TestFiltersChooseRecordsInOrderAcrossTrails(t *testing.T) {
	r := start(t, audit.DefaultRetention())
	r.Audit.Add(audit.Record{TeamID: "a", Server: "1", Kind: audit.Call, Outcome: audit.OK, Tool: "greet"})
	r.Audit.Write(audit.Record{TeamID: "a", Server: "2", Kind: audit.Change, Outcome: audit.OK, Member: "lead"})
	middle := time.Now()
	r.Audit.Write(audit.Record{TeamID: "b", Server: "3", Kind: audit.Change, Outcome: audit.OK})
	r.Audit.Add(audit.Record{TeamID: "a", Server: "4", Kind: audit.Call, Outcome: audit.ToolError})
	r.must(r.Audit.Close())
	r.shows("", audit.Filter{}, "1 2 3 4")
	for filter, want := range map[audit.Filter]string{
		{}: "1 2 4", {Since: middle}: "4", {Until: middle}: "1 2", {Since: middle.Add(time.Hour)}: "", {Member: "lead"}: "2",
		{Server: "4"}: "4", {Tool: "greet"}: "1", {Kind: audit.Call}: "1 4", {Outcome: audit.ToolError}: "4",
	} {
		r.shows("a", filter, want)
	}
}

func TestAFloodEvictsOnlyItsOwnTeamsCalls(t *testing.T) {
	r := start(t, bus.Retention{Age: time.Hour, Calls: 32 << 10, Changes: 32 << 10})
	r.Audit.Add(audit.Record{TeamID: "loud", Server: "first", Kind: audit.Call})
	r.Audit.Add(audit.Record{TeamID: "loud", Server: "kept", Kind: audit.Change, Outcome: audit.OK})
	r.Audit.Add(audit.Record{TeamID: "quiet", Server: "kept", Kind: audit.Call})
	for range 10 {
		for range 200 {
			r.Audit.Add(audit.Record{TeamID: "loud", Kind: audit.Call, Tool: rand.Text()})
			r.Audit.Add(audit.Record{TeamID: "loud", Kind: audit.Change, Outcome: audit.Refused, Reason: rand.Text()})
		}
		r.must(r.Audit.Flush())
	}
	r.shows("loud", audit.Filter{Server: "first"}, "")
	r.shows("", audit.Filter{Server: "kept"}, "kept kept")

	r.open(bus.Retention{Age: 100 * time.Millisecond, Calls: 32 << 10, Changes: 32 << 10})
	for deadline := time.Now().Add(time.Minute); len(r.read("", audit.Filter{})) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a shorter age was not applied to the trails that were there")
		}
	}
}

func TestEveryRecordIsStoredOrCountedAsLost(t *testing.T) {
	r := start(t, audit.DefaultRetention())
	r.must(r.Audit.Close()) // so that nothing is stored until the flush below
	const added = 8000
	for range added {
		r.Audit.Add(audit.Record{TeamID: "a", Kind: audit.Call, Arguments: strings.Repeat("x", 5000)})
	}
	r.must(r.Audit.Flush())
	records := r.read("a", audit.Filter{Kind: audit.Call})
	last := records[len(records)-1]
	if lost, _ := last.Details["lost"].(float64); last.Kind != audit.Loss || len(records)-1+int(lost) != added {
		t.Errorf("%d records end in a %s of %v", len(records), last.Kind, last.Details)
	}
	if got := records[0].Arguments; got != strings.Repeat("x", 4096)+"…" {
		t.Errorf("%d bytes of arguments were kept", len(got))
	}
}

func TestDescribeShowsOnlyWhatIsKnownToBeNoSecret(t *testing.T) {
	got, err := json.Marshal(audit.Describe(json.RawMessage(`{"name":"weather","env":{"url":"hush","KEY":"hush"},"args":["hush"],"later":"hush",
		"shared":true,"unset":["OLD"],"source":{"url":"https://me:hush@example.com/mcp?key=hush#hush","later":"hush"},"url":"://hush"}`)))
	want := `{"args":"(1 withheld)","env":["KEY","url"],"later":"(withheld)","name":"weather","shared":true,` +
		`"source":{"later":"(withheld)","url":"https://example.com/mcp"},"unset":["OLD"],"url":"(withheld)"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
