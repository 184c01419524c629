package dashboard

import (
	"strings"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func egressTab(v *visit, s client.Server) (templ.Component, error) {
	found, err := v.api.Egress(v.ctx, s.Name)
	return serverEgress(v, found), err
}

func addEgressRule(v *visit) (to, flash string, err error) {
	rule := strings.TrimSpace(v.r.Form.Get("rule"))
	_, err = v.api.ChangeEgress(v.ctx, v.path("server"), client.EgressRequest{Add: []string{rule}})
	return v.serverPath("/egress"), "Allowed " + rule + ".", err
}

func removeEgressRule(v *visit) (to, flash string, err error) {
	_, err = v.api.ChangeEgress(v.ctx, v.path("server"), client.EgressRequest{Remove: []string{v.r.Form.Get("rule")}})
	return v.serverPath("/egress"), "Removed the rule " + v.r.Form.Get("rule") + ".", err
}
