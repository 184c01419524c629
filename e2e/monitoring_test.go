//go:build linux

package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const composeFolder = "../deploy/compose/"

func TestEveryDashboardAndAlertQueryHasData(t *testing.T) {
	t.Parallel()
	needPrometheus(t)
	promtool(t, "check", "rules", composeFolder+"prometheus/alerts.yml")
	promtool(t, "check", "config", composeFolder+"prometheus/prometheus.yml")
	promtool(t, "test", "rules", "testdata/alerts_test.yml")

	p := upAlone(t, append(github.AppEnv(), "--freeze-after=100ms", "--dormant-after=3s")...)
	p.needCgroups(t)
	// It scrapes before anything happens, and most things happen once: a first event must show, too.
	prom := startPrometheus(t, p.platform)
	doEverything(t, p.platform)
	prom.awaitScrape(t)

	queries := slices.Concat(dashboardQueries(t), alertQueries(t))
	for _, query := range queries {
		if !slices.ContainsFunc(prom.query(t, query), func(s sample) bool { return s.Value[1] != "NaN" }) {
			t.Errorf("no data for %s", query)
		}
	}

	shown, manual := strings.Join(dashboardQueries(t), "\n"), readText(t, "../docs/monitoring.md")
	metrics := map[string]bool{}
	for _, s := range prom.query(t, `{__name__=~"slipway_.+"}`) {
		metrics[regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(s.Metric["__name__"], "")] = true
		for label, value := range s.Metric {
			// The manual lists every value, which it could not if any were a user's name.
			if !slices.Contains([]string{"__name__", "job", "instance", "service", "le"}, label) && !strings.Contains(manual, "`"+value+"`") {
				t.Errorf("docs/monitoring.md does not list %s=%q of %s", label, value, s.Metric["__name__"])
			}
		}
	}
	contains(t, shown, slices.Collect(maps.Keys(metrics))...)
	contains(t, manual, slices.Collect(maps.Keys(metrics))...)
}

// doEverything causes each kind of event that has a metric.
func doEverything(t *testing.T, p platform) {
	// It looks up a name that its rules deny, which asks nobody outside the sandbox.
	source := version("first")
	source["index.js"] += `tools.lookup = () => require("node:dns").promises.lookup("api.example.com");`
	f := followed{push(t, source, githubtest.Options{Installed: true}), p, t}
	p.deploy(t, f.source, "--egress", "none")
	sha := f.commit(t, "main", files{"version": "second"})
	f.send(f.Push("main"))
	f.awaitLive(sha)
	p.deployFails(t, []string{folder(t, building("false"))}, "building")

	s := p.connect(t, f.name)
	s.greets()
	eventually(t, "a frozen instance is woken", func() bool { // on a loaded machine it may go dormant first
		boot := s.call("boot")
		eventually(t, "it is idle", func() bool { return p.status(t, f.name).Instances[0].State != "running" })
		return s.call("boot") == boot
	})
	s.refused("lookup")
	p.awaitInstance(t, f.name, "dormant")
	s.greets()
	s.refused("crash")
	s.greets()
}

func dashboardQueries(t *testing.T) (queries []string) {
	dashboard := decode[struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}](t, readText(t, composeFolder+"grafana/dashboards/slipway.json"))
	variables := strings.NewReplacer("$window", "15m", "$__rate_interval", "15m")
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	contains(t, queries[0], "slipway_phase_duration_seconds")
	return queries
}

// alertQueries are the alerts' expressions without their thresholds.
func alertQueries(t *testing.T) (queries []string) {
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	check(t, yaml.Unmarshal([]byte(readText(t, composeFolder+"prometheus/alerts.yml")), &file))
	threshold, manual := regexp.MustCompile(` [<>] [\d.]+\s*$`), readText(t, "../docs/monitoring.md")
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if !threshold.MatchString(rule.Expr) {
				t.Errorf("%s does not end in a threshold", rule.Alert)
			}
			contains(t, manual, "| "+rule.Alert+" |")
			queries = append(queries, threshold.ReplaceAllString(rule.Expr, ""))
		}
	}
	return queries
}
