package control_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
)

func (h *harness) print(log bus.Log, text string) {
	w := h.Bus.WriteLog(log)
	w.Printf("%s", text)
	check(w.Close())
}

func join(to *strings.Builder, lines []bus.Line) {
	for _, line := range lines {
		to.WriteString(line.Text + "\n")
	}
}

func (h *harness) logs(request client.LogsRequest) string {
	var text strings.Builder
	check(h.api.Logs(h.ctx, "weather", request, func(lines []bus.Line) error { join(&text, lines); return nil }))
	return text.String()
}

func TestFollowStreamsTheWholeLogOnceAndEndsWithTheState(t *testing.T) {
	h := start(t)
	var flood strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&flood, "line", i)
	}
	heard := make(chan struct{})
	h.work(map[deployment.Job]job.Handler{deployment.Build: func(ctx context.Context, j *job.Job) error {
		j.Output.Printf("first")
		select {
		case <-heard:
		case <-ctx.Done():
		}
		j.Output.Printf("%s", flood.String())
		return nil
	}})
	s := must(h.api.Deploy(h.ctx, from("acme/weather")))
	want := "first\n" + flood.String() + "passed the gate\n"
	for _, underWay := range []bool{true, false} {
		var text strings.Builder
		var last client.Event
		var installing bool
		must(h.api.Follow(h.ctx, s.Name, s.Deployment.ID, func(event client.Event) error {
			join(&text, event.Lines)
			installing = installing || event.Deployment != nil && event.Deployment.State == deployment.Installing
			if last = event; underWay && installing && text.Len() > 0 {
				underWay = false
				close(heard)
			}
			return nil
		}))
		equal(t, last.Deployment.State, deployment.Live)
		equal(t, text.String() == want, true)
	}
	equal(t, h.logs(client.LogsRequest{Build: true, Follow: true}) == want, true)
	for _, id := range []string{"unknown", "*", ">", "a b"} {
		refused(t, failure(h.api.Follow(h.ctx, s.Name, id, nil)), client.NotFound, "no deployment")
	}
}

func TestStreamsEndWithTheirServerAndWithControl(t *testing.T) {
	h := start(t)
	s := must(h.api.Deploy(h.ctx, from("acme/weather")))
	_, err := h.api.Follow(h.ctx, s.Name, s.Deployment.ID, func(client.Event) error { return h.api.Remove(h.ctx, s.Name, true) })
	refused(t, err, client.NotFound, "was removed")

	s = must(h.api.Deploy(h.ctx, from("acme/weather")))
	h.print(bus.RunLog(h.record(s.Name).ID, "m"), "hello")
	check(h.api.Logs(h.ctx, s.Name, client.LogsRequest{Follow: true}, func([]bus.Line) error { return h.api.Remove(h.ctx, s.Name, true) }))

	s = must(h.api.Deploy(h.ctx, from("acme/weather")))
	_, err = h.api.Follow(h.ctx, s.Name, s.Deployment.ID, func(client.Event) error { h.halt(); return nil })
	refused(t, err, client.Internal, "shutting down")
}

func TestLogsByMemberAndTime(t *testing.T) {
	h := start(t)
	h.work(nil)
	server := h.live(from("acme/weather"))
	equal(t, h.logs(client.LogsRequest{}), "")
	must(h.api.AddMember(h.ctx, client.Member{Name: "ci"}))
	members := must(h.Store.Members.List(h.ctx, ">"))
	h.print(bus.RunLog(server.ID, members[0].Key), "from admin")
	between := time.Now()
	h.print(bus.RunLog(server.ID, members[1].Key), "from ci")

	equal(t, h.logs(client.LogsRequest{}), "from admin\nfrom ci\n")
	equal(t, h.logs(client.LogsRequest{Member: "admin"}), "from admin\n")
	equal(t, h.logs(client.LogsRequest{Since: between}), "from ci\n")
	equal(t, h.logs(client.LogsRequest{Since: between.Add(time.Hour)}), "")
	equal(t, h.logs(client.LogsRequest{Build: true}), "passed the gate\n")
	refused(t, h.api.Logs(h.ctx, "weather", client.LogsRequest{Member: "*"}, nil), client.NotFound, "no member")
}
