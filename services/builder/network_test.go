package builder_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

func TestOnlyItsTeamsInstallReachesARegistryThatTheOperatorAdded(t *testing.T) {
	t.Parallel()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer registry.Close()
	keyFile := filepath.Join(t.TempDir(), "key")
	key, err := access.LoadRegistriesKey(t.Context(), storetest.New(t).Store, keyFile)
	must(t, err)
	r := start(t, builder.Config{Key: key})
	_, err = access.LoadRegistriesKey(t.Context(), r.Store, keyFile)
	must(t, err)
	for team, byOperator := range map[string]bool{"trusted": true, "member": false} {
		record := store.Registry{Name: "@acme", URL: registry.URL + "/", ByOperator: byOperator}
		record.Sealed, err = access.SealCredential(t.Context(), r.Store, team, record, "s3cret")
		must(t, err)
		must(t, r.Store.Registries.Put(t.Context(), team, []store.Registry{record}))
		must(t, r.Store.Registries.Put(t.Context(), "copier", []store.Registry{record}))
	}
	dir := source(t, map[string]string{
		"package.json": "{}", "index.js": "", "slipway.toml": "install = 'node ask.js install'\nbuild = 'node ask.js build'",
		"ask.js": "fetch('" + registry.URL + "/a').then(r => r.status, () => 'nothing').then(s => console.log(process.argv[2], 'got', s))",
	})
	build := func(team string) deployment.Deployment {
		d := r.fetched(dir, plan.Options{})
		d.Team = team
		return storetest.Do(t, r.Platform, d)
	}
	for team, want := range map[string]string{"trusted": "200", "member": "nothing", "other": "nothing"} {
		wantText(t, r.log(build(team)), "install got "+want, "build got nothing")
	}
	r.wantFailure(build("copier"), deployment.Installing, "@acme cannot be opened")
}
