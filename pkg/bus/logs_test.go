package bus_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func write(t *testing.T, p job.Platform, log bus.Log, text string) {
	t.Helper()
	w := p.Bus.WriteLog(log)
	fmt.Fprint(w, text)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestLinesAreCutAndMasked(t *testing.T) {
	p := storetest.New(t)
	long := strings.Repeat("k", 30000)
	for name, c := range map[string]struct {
		writes []string
		want   string
	}{
		"endings":    {[]string{"a\r\n\nb", "c\nlast"}, "a\n\nbc\nlast\n"},
		"split":      {[]string{"is hun", "ter2!\n"}, "is ***!\n"},
		"long":       {[]string{strings.Repeat("€", 1<<20), "\nnext"}, strings.Repeat("€", 5461) + "…\nnext\n"},
		"straddling": {[]string{strings.Repeat("x", 16381) + "hunter2 and on"}, strings.Repeat("x", 16381) + "***…\n"},
		"shrinking":  {[]string{long, long, long}, "…\n"},
	} {
		w := p.Bus.WriteLog(bus.RunLog("s", name))
		w.Mask = strings.NewReplacer("hunter2", "***", long, "***").Replace
		for _, text := range c.writes {
			fmt.Fprint(w, text)
			w.Tail() // which must not end a line
		}
		err := w.Close()
		if got := storetest.Log(t, p, bus.RunLog("s", name)); got != c.want || err != nil {
			t.Errorf("%s: got %d bytes, %.40q, %v; want %d, %.40q", name, len(got), got, err, len(c.want), c.want)
		}
	}
}

func TestFloodKeepsTheNewestLinesAndSaysSo(t *testing.T) {
	p, log := storetest.New(t), bus.RunLog("s", "m")
	w := p.Bus.WriteLog(log)
	fmt.Fprint(w, strings.Repeat("flood\n", 200_000)+"the cause")
	if tail := w.Tail(); tail != strings.Repeat("flood\n", 20)+"the cause" {
		t.Errorf("the tail is %q", tail)
	}
	err := w.Close()
	got := storetest.Log(t, p, log)
	if err != nil || len(got) > 512<<10 || !strings.HasPrefix(got, "slipway: dropped 1") || !strings.HasSuffix(got, "flood\nthe cause\n") {
		t.Errorf("got %d bytes, %.60q, %v", len(got), got, err)
	}
}

func TestFollowingStartsAtSinceAndGetsLinesOfAnOpenWriter(t *testing.T) {
	p, log := storetest.New(t), bus.RunLog("s", "m")
	w := p.Bus.WriteLog(log)
	w.Printf("before")
	since := time.Now()
	w.Printf("after")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got string
	err := p.Bus.FollowLog(ctx, log, since, 0, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, func(lines []bus.Line) error {
		for _, line := range lines {
			if got += line.Text + ";"; line.Text == "after" {
				w.Printf("later")
			} else {
				cancel()
			}
		}
		return nil
	})
	if got != "after;later;" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFollowingGivesEachLineOnceWheneverTheLogEnds(t *testing.T) {
	p, log, want := storetest.New(t), bus.BuildLog("s", "d"), ""
	for i := range 20 {
		var got string
		err := p.Bus.FollowLog(t.Context(), log, time.Time{}, 0, func(context.Context) error {
			time.Sleep(time.Duration(i) * 100 * time.Microsecond)
			write(t, p, log, fmt.Sprint(i))
			write(t, p, bus.BuildLog("s", "other"), "other")
			return nil
		}, func(lines []bus.Line) error { got += lines[0].Text + ";"; return nil })
		if want += fmt.Sprint(i, ";"); got != want || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	}
}

func TestLogsAreKeptApartAndDeletedByServer(t *testing.T) {
	p := storetest.New(t)
	for _, log := range []bus.Log{bus.RunLog("s", "a"), bus.RunLog("s", "b"), bus.BuildLog("s", "d"), bus.RunLog("other", "a")} {
		write(t, p, log, string(log))
	}
	if got := storetest.Log(t, p, bus.RunLog("s", "*")); got != "log.s.run.a\nlog.s.run.b\n" {
		t.Errorf("every member's log is %q", got)
	}
	err := p.Bus.DeleteLog(t.Context(), bus.ServerLogs("s"))
	if got := storetest.Log(t, p, bus.ServerLogs("*")); got != "log.other.run.a\n" {
		t.Errorf("left %q, %v", got, err)
	}
}

func TestReadingEndsThoughTheLogKeepsGrowing(t *testing.T) {
	p, log, batches := storetest.New(t), bus.RunLog("s", "m"), 0
	for range 100 { // more than the reader fetches at once
		write(t, p, log, "old")
	}
	err := p.Bus.ReadLog(t.Context(), log, time.Time{}, func([]bus.Line) error {
		if batches++; batches < 200 {
			write(t, p, log, "new")
		}
		return nil
	})
	if batches != 100 || err != nil {
		t.Errorf("read %d batches, %v", batches, err)
	}
}
