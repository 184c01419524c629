package dashboard

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/printable"
)

// buildLogTail is how much of a deployment's log its page shows, so that a long one costs no more than a short.
const buildLogTail = 100

func (d *Dashboard) deploymentRoutes() {
	const at = "/servers/{team}/{name}/deployments/{number}"
	d.page(at, deploymentPage)
	d.file(at+"/log", func(v *visit) string { return v.path("name") + "-" + v.path("number") + ".log" }, writeBuildLog)
	d.form(at+"/finish", deploymentPage, finishDeployment)
	d.form(at+"/retry", deploymentPage, func(v *visit) (to, flash string, err error) {
		server, err := v.api.Redeploy(v.ctx, v.path("name"))
		return deploymentURL(v.team, server.Name, server.Deployment.Number), "", err
	})
}

// attempt is a deployment with what its page shows beside it.
type attempt struct {
	client.Deployment
	server client.Server
	url    string
	// lines are the end of its log, unless the visitor may not read that.
	lines    []bus.Line
	withheld bool
}

func (a attempt) newest() bool { return a.Number == a.server.Deployment.Number }

func (v *visit) deploymentNumber() (int, error) {
	number, err := strconv.Atoi(v.path("number"))
	if err != nil || number < 1 {
		return 0, errNoPage()
	}
	return number, nil
}

func deploymentPage(v *visit) (view, error) {
	number, err := v.deploymentNumber()
	if err != nil {
		return view{}, err
	}
	a := attempt{url: deploymentURL(v.team, v.path("name"), number)}
	if a.server, err = v.api.Status(v.ctx, v.path("name")); err != nil {
		return view{}, err
	}
	a.Deployment = a.server.Deployment
	if a.Number != number {
		if a.Deployment, err = v.api.Deployment(v.ctx, a.server.Name, number); err != nil {
			return view{}, err
		}
	}
	err = v.api.Logs(v.ctx, a.server.Name, client.LogsRequest{Build: true, Deployment: number, Tail: buildLogTail}, func(lines []bus.Line) error {
		a.lines = append(a.lines, lines...)
		return nil
	})
	if client.CodeOf(err) == client.Forbidden {
		a.withheld = true
		err = nil
	}
	return view{title: fmt.Sprintf("%s #%d", a.server.Name, number), section: "Servers", body: attemptBody(v, a)}, err
}

func writeBuildLog(v *visit, w io.Writer) error {
	number, err := v.deploymentNumber()
	if err != nil {
		return err
	}
	return v.api.Logs(v.ctx, v.path("name"), client.LogsRequest{Build: true, Deployment: number}, func(lines []bus.Line) error {
		var text []byte
		for _, line := range lines {
			text = fmt.Appendf(text, "%s %s\n", line.Time.UTC().Format(time.RFC3339), printable.Text(line.Text))
		}
		_, err := w.Write(text)
		return err
	})
}

// finishDeployment gives a server that did not start its variables and arguments, which tries the same build again.
func finishDeployment(v *visit) (to, flash string, err error) {
	server, err := v.api.Status(v.ctx, v.path("name"))
	if err != nil {
		return "", "", err
	}
	request := client.SettingsRequest{}
	if request.Env, err = v.postedVariables(server.Source); err != nil {
		return "", "", err
	}
	// Only if they were edited, since a line cannot hold every argument.
	args, shown := v.postedArguments(), filledLines(strings.Join(server.Args, "\n"))
	if v.r.PostForm.Has("args") && !slices.Equal(args, shown) {
		request.Args = append([]string{}, args...)
	}
	changed, err := v.api.Configure(v.ctx, server.Name, request)
	if !changed.Opened {
		flash = "Nothing was changed, so nothing was deployed."
	}
	return deploymentURL(v.team, server.Name, changed.Deployment.Number), flash, err
}

// mendable reports whether settings could make a failed deployment's build start.
func (a attempt) mendable() bool {
	return a.newest() && !a.withheld && !a.Undone && a.Error.Phase == deployment.Starting
}

// nextStep leaves out advice that the page's own form and log stand for.
func (a attempt) nextStep() string {
	switch {
	case len(a.Error.Variables) > 0 && a.mendable():
		return ""
	case len(a.Error.Variables) > 0:
		return "have an admin set " + strings.Join(a.Error.Variables, ", ") + " among the server's secrets"
	case strings.HasPrefix(a.Error.Next, "see slipway logs "):
		return "read the log; the server may need variables or arguments"
	}
	return forBrowser(a.Error.Next)
}
