package dashboard

import (
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func releasesTab(v *visit, s client.Server) (templ.Component, error) {
	releases, err := v.api.Releases(v.ctx, s.Name)
	return releaseList(v, s, releases), err
}

func redeployServer(v *visit) (to, flash string, err error) {
	s, err := v.api.Redeploy(v.ctx, v.path("server"))
	return deploymentURL(v.team, s.Name, s.Deployment.Number), "", err
}

func rollBackServer(v *visit) (to, flash string, err error) {
	number, err := strconv.Atoi(v.r.Form.Get("release"))
	if err != nil || number < 1 {
		return "", "", client.Errorf(client.Invalid, "that is not the number of a release; choose one of those below")
	}
	s, err := v.api.Rollback(v.ctx, v.path("server"), client.RollbackRequest{Release: number})
	if drift := s.Deployment.Drift; len(drift) > 0 {
		flash = "It gets today's settings. Changed since it was live: " + strings.Join(drift, ", ")
	}
	return deploymentURL(v.team, s.Name, s.Deployment.Number), flash, err
}
