package fetcher_test

import (
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

func TestAPlanHasTheAccessAndTheResultOfAFetch(t *testing.T) {
	r := newRig(t, withApp)
	r.link("research", "acme")
	r.create(ours())
	fetched := r.fetches(tools(""))
	request := bus.PlanRequest{Team: "team", Name: fetched.Name, Source: tools("")}

	planned := must(r.Bus.Plan(t.Context(), request))
	equal(t, planned.Plan.String(), fetched.Plan.String())
	equal(t, planned.Commit.SHA, fetched.Commit.SHA)

	r.link("research", "elsewhere")
	refused := must(r.Bus.Plan(t.Context(), request))
	contains(t, refused.Error.Error(), "not linked to the team research")
	equal(t, refused.Plan == nil && refused.Commit.SHA == "", true)
	equal(t, len(must(filepath.Glob(filepath.Join(r.Dir, "deployments", "*", "*", "*")))), 0)
}
