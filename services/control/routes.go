package control

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/openapi"
)

const routePrefix = "/api/v1/teams/{team}"

// route is one path of the API, under routePrefix unless it begins with /api/.
type route struct {
	method, path, name string
	endpoint
}

func (c *Control) routes() []route {
	return []route{
		{http.MethodPost, "/uploads", "Upload bundle", uploading(answering(c.serveUpload))},
		{http.MethodPost, "/plans", "Plan deploy", withBody(c.Plan)},
		{http.MethodPost, "/tickets", "Get upload ticket", ofTeam(c.Ticket)},
		{http.MethodPost, "/attended-deploys", "Deploy and follow", decoding(events(), c.serveAttend)},
		{http.MethodPost, "/servers", "Deploy", withBody(c.Deploy)},
		{http.MethodGet, "/servers", "List servers", withQuery(c.List)},
		{http.MethodGet, "/servers/{server}", "Get server", ofName(c.Status)},
		{http.MethodDelete, "/servers/{server}", "Remove server", answering(c.serveRemove)},
		{http.MethodGet, "/servers/{server}/deployments/{deployment}/events", "Follow deployment", streaming(c.serveFollow)},
		{http.MethodGet, "/servers/{server}/deployments", "List deployments", ofName(c.Deployments)},
		{http.MethodGet, "/servers/{server}/deployments/{number}", "Get deployment", answering(c.serveDeployment)},
		{http.MethodGet, "/servers/{server}/calls", "Count calls", ofName(c.Calls)},
		{http.MethodGet, "/servers/{server}/logs", "Read log", streaming(c.serveLogs)},
		{http.MethodGet, "/servers/{server}/workspace", "Download workspace", downloading(c.serveWorkspace)},
		{http.MethodGet, "/servers/{server}/tools", "List tools", ofName(c.Tools)},
		{http.MethodPost, "/servers/{server}/call", "Call tool", ofNameWithBody(c.Call)},
		{http.MethodGet, "/servers/{server}/releases", "List releases", ofName(c.Releases)},
		{http.MethodPost, "/servers/{server}/redeploy", "Redeploy", ofName(c.Redeploy)},
		{http.MethodPost, "/servers/{server}/rollback", "Roll back", ofNameWithBody(c.Rollback)},
		{http.MethodPost, "/servers/{server}/settings", "Change settings", ofNameWithBody(c.Configure)},
		{http.MethodGet, "/servers/{server}/egress", "Get egress", ofName(c.Egress)},
		{http.MethodPost, "/servers/{server}/egress", "Change egress", ofNameWithBody(c.ChangeEgress)},
		{http.MethodPost, "/servers/{server}/restart", "Restart server", ofNameWithQuery(c.Restart)},
		{http.MethodPost, "/servers/{server}/stop", "Stop server", ofName(c.Stop)},
		{http.MethodPost, "/servers/{server}/start", "Start server", ofName(c.Start)},
		{http.MethodGet, "/servers/{server}/secrets", "List server secrets", ofName(c.Secrets)},
		{http.MethodPost, "/servers/{server}/secrets/mine", "Set own secrets", ofNameWithBody(c.SetOwnSecrets)},
		{http.MethodGet, "/secrets", "List team secrets", ofTeam(c.TeamSecrets)},
		{http.MethodPost, "/secrets", "Set team secrets", withBody(c.SetTeamSecrets)},
		{http.MethodPost, "/secrets/rotate-key", "Rotate secrets key", ofTeam(c.RotateKey)},
		{http.MethodPost, "/connections", "Connect client", withBody(c.Connect)},
		{http.MethodPost, "/members", "Add member", withBody(c.AddMember)},
		{http.MethodGet, "/members", "List members", withQuery(c.Members)},
		{http.MethodPost, "/registries", "Add registry", withBody(c.AddRegistry)},
		{http.MethodGet, "/registries", "List registries", ofTeam(c.Registries)},
		{http.MethodDelete, "/registries", "Remove registry", answering(c.serveRemoveRegistry)},
		{http.MethodPost, "/members/{name}", "Set role", ofNameWithBody(c.SetRole)},
		{http.MethodDelete, "/members/{name}", "Remove member", ofName(c.RemoveMember)},
		{http.MethodGet, "/tokens", "List tokens", withQuery(c.Tokens)},
		{http.MethodPost, "/tokens", "Add token", withBody(c.AddToken)},
		{http.MethodDelete, "/tokens/{name}", "Revoke token", ofNameWithQuery(c.RemoveToken)},
		{http.MethodPost, "/groups", "Set groups", withBody(c.SetGroups)},
		{http.MethodPut, "/github/{name}", "Link GitHub owner", ofName(c.Link)},
		{http.MethodDelete, "/github/{name}", "Unlink GitHub owner", ofName(c.Unlink)},
		{http.MethodGet, "/audit", "Read audit", streaming(c.serveAudit)},
		{http.MethodGet, "/audit/records", "List audit records", withQuery(c.AuditPage)},
		{http.MethodPost, "/audit", "Configure audit", withBody(c.ConfigureAudit)},
		{http.MethodGet, "/limits", "List limits", ofTeam(c.Limits)},
		{http.MethodPost, "/limits/{name}", "Set limit", ofNameWithBody(c.SetLimit)},
		{http.MethodDelete, "/limits/{name}", "Reset limit", ofName(c.ResetLimit)},
		{http.MethodDelete, "", "Remove team", ofTeam(c.RemoveTeam)},
		{http.MethodGet, "/api/v1/teams", "List teams", withQuery(c.Teams)},
		{http.MethodPost, "/api/v1/teams", "Add team", withBody(c.AddTeam)},
		{http.MethodPost, "/api/v1/backup", "Back up", downloading(c.serveBackup)},
		{http.MethodPut, "/servers/{server}/data/{name}", "Restore data", uploading(answering(c.serveRestoreData))},
		{http.MethodGet, "/api/v1/me", "Get own token", ofTeam(c.Me)},
		{http.MethodPost, "/api/v1/sign-in/start", "Start signing in", withoutToken(withBody(c.StartSignIn))},
		{http.MethodPost, "/api/v1/sign-in", "Sign in", withoutToken(withBody(c.SignIn))},
		{http.MethodPost, "/sign-in-links", "Get dashboard link", ofTeam(c.SignInLink)},
		{http.MethodPost, "/api/v1/session", "Open session", withoutToken(withBody(c.OpenSession))},
		{http.MethodDelete, "/api/v1/session", "End session", ofTeam(c.EndSession)},
		{http.MethodGet, "/api/v1/openapi.json", "Describe API", withoutToken(ofTeam(describeAPI))},
	}
}

func (r route) fullPath() string {
	if strings.HasPrefix(r.path, "/api/") {
		return r.path
	}
	return routePrefix + r.path
}

func (r route) pattern() string { return r.method + " " + r.fullPath() }

// Patterns lists what Handler serves.
func (c *Control) Patterns() (patterns []string) {
	for _, r := range c.routes() {
		patterns = append(patterns, r.pattern())
	}
	return patterns
}

// OpenAPI describes what Handler serves.
func OpenAPI() (json.RawMessage, error) {
	var operations []openapi.Operation
	for _, r := range new(Control).routes() {
		operations = append(operations, openapi.Operation{Method: r.method, Path: r.fullPath(), Name: r.name, Shape: r.Shape})
	}
	return openapi.Describe(operations)
}

func describeAPI(context.Context, Caller) (json.RawMessage, error) { return OpenAPI() }

// Handler serves the API, under /api/.
func (c *Control) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range c.routes() {
		if r.Open {
			mux.Handle(r.pattern(), c.forAnyone(r.serve))
		} else {
			mux.Handle(r.pattern(), c.handle(r.serve))
		}
	}
	mux.Handle("/", c.handle(func(_ context.Context, x *exchange) error { return noRoute(mux, x) }))
	return mux
}

// noRoute tells a wrong method from a wrong path.
func noRoute(mux *http.ServeMux, x *exchange) error {
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}
	allowed := strings.Join(slices.DeleteFunc(methods, func(method string) bool {
		_, pattern := mux.Handler(&http.Request{Method: method, URL: x.r.URL})
		return pattern == "/"
	}), ", ")
	if allowed == "" {
		return client.Errorf(client.NotFound, "the API has no %.20s %.200q; check that the client is as new as the platform", x.r.Method, x.r.URL.Path)
	}
	x.w.Header().Set("Allow", allowed)
	return client.Errorf(client.WrongMethod, "%.200q does not take %.20s; use %s", x.r.URL.Path, x.r.Method, allowed)
}

// ForOperators puts a handler of the platform's behind the operator's token.
func (c *Control) ForOperators(next http.Handler) http.Handler {
	return c.handle(func(_ context.Context, x *exchange) error {
		err := x.caller.may(access.Operate, "", "")
		if err == nil {
			next.ServeHTTP(x.w, x.r)
		}
		return err
	})
}

func (c *Control) serveUpload(ctx context.Context, x *exchange, _ nothing) (client.Upload, error) {
	return c.Upload(ctx, x.caller, x.body(client.MaxUpload))
}

func (c *Control) serveRemove(ctx context.Context, x *exchange, request client.RemoveRequest) (nothing, error) {
	return nothing{}, c.Remove(ctx, x.caller, x.server(), request.Purge)
}

func (c *Control) serveFollow(ctx context.Context, x *exchange, _ nothing) error {
	return c.Follow(ctx, x.caller, x.server(), x.r.PathValue("deployment"), x.emit)
}

func (c *Control) serveLogs(ctx context.Context, x *exchange, request client.LogsRequest) error {
	return c.Logs(ctx, x.caller, x.server(), request, func(lines []bus.Line) error { return x.emit(client.Event{Lines: lines}) })
}

func (c *Control) serveWorkspace(ctx context.Context, x *exchange, to io.Writer) error {
	return c.Workspace(ctx, x.caller, x.server(), func(r io.Reader) error {
		_, err := io.Copy(to, r)
		return err
	})
}
