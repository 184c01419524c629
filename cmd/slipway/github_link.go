package main

import (
	"fmt"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// statusLink is where a commit status leads.
const statusLink = "GET /servers/{team}/{name}/deployments/{number}"

// pointToLog says which commands show a deployment. Anyone may follow the link, so the page is made
// of its own URL alone, and does not even tell whether the server exists.
func pointToLog(w http.ResponseWriter, r *http.Request) {
	team, name, number := r.PathValue("team"), r.PathValue("name"), r.PathValue("number")
	for _, word := range []string{team, name, number} {
		if deployment.ValidateName(word) != nil {
			http.NotFound(w, r)
			return
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	fmt.Fprintf(w, `Deployment %[3]s of %[2]s

Logs are for the team, so they are not shown here. These show the server, and this deployment's log:

  slipway status %[2]s --team %[1]s
  slipway logs %[2]s --team %[1]s --build %[3]s
`, team, name, number)
}
