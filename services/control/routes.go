package control

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
)

const routePrefix = "/api/v1/teams/{team}"

// route is one path of the API, under routePrefix unless it begins with /api/.
type route struct {
	method, path string
	serve        func(context.Context, *exchange) error
}

func (c *Control) routes() []route {
	return []route{
		{http.MethodPost, "/uploads", c.serveUpload},
		{http.MethodPost, "/tickets", ofTeam(c.Ticket)},
		{http.MethodPost, "/attended-deploys", c.serveAttend},
		{http.MethodPost, "/servers", withBody(c.Deploy)},
		{http.MethodGet, "/servers", withQuery(c.List)},
		{http.MethodGet, "/servers/{server}", ofServer(c.Status)},
		{http.MethodDelete, "/servers/{server}", c.serveRemove},
		{http.MethodGet, "/servers/{server}/deployments/{deployment}/events", c.serveFollow},
		{http.MethodGet, "/servers/{server}/deployments", ofServer(c.Deployments)},
		{http.MethodGet, "/servers/{server}/deployments/{number}", c.serveDeployment},
		{http.MethodGet, "/servers/{server}/calls", ofServer(c.Calls)},
		{http.MethodGet, "/servers/{server}/logs", c.serveLogs},
		{http.MethodGet, "/servers/{server}/workspace", c.serveWorkspace},
		{http.MethodGet, "/servers/{server}/tools", ofServer(c.Tools)},
		{http.MethodPost, "/servers/{server}/call", ofServerWithBody(c.Call)},
		{http.MethodGet, "/servers/{server}/releases", ofServer(c.Releases)},
		{http.MethodPost, "/servers/{server}/redeploy", ofServer(c.Redeploy)},
		{http.MethodPost, "/servers/{server}/rollback", ofServerWithBody(c.Rollback)},
		{http.MethodPost, "/servers/{server}/settings", ofServerWithBody(c.Configure)},
		{http.MethodGet, "/servers/{server}/egress", ofServer(c.Egress)},
		{http.MethodPost, "/servers/{server}/egress", ofServerWithBody(c.ChangeEgress)},
		{http.MethodPost, "/servers/{server}/restart", ofServer(c.Restart)},
		{http.MethodPost, "/servers/{server}/stop", ofServer(c.Stop)},
		{http.MethodPost, "/servers/{server}/start", ofServer(c.Start)},
		{http.MethodGet, "/servers/{server}/secrets", ofServer(c.Secrets)},
		{http.MethodPost, "/servers/{server}/secrets/mine", ofServerWithBody(c.SetOwnSecrets)},
		{http.MethodGet, "/secrets", ofTeam(c.TeamSecrets)},
		{http.MethodPost, "/secrets", withBody(c.SetTeamSecrets)},
		{http.MethodPost, "/secrets/rotate-key", ofTeam(c.RotateKey)},
		{http.MethodPost, "/connections", withBody(c.Connect)},
		{http.MethodPost, "/members", withBody(c.AddMember)},
		{http.MethodGet, "/members", withQuery(c.Members)},
		{http.MethodPost, "/registries", withBody(c.AddRegistry)},
		{http.MethodGet, "/registries", ofTeam(c.Registries)},
		{http.MethodDelete, "/registries", c.serveRemoveRegistry},
		{http.MethodPost, "/members/{name}", ofNameWithBody(c.SetRole)},
		{http.MethodDelete, "/members/{name}", ofName(c.RemoveMember)},
		{http.MethodGet, "/tokens", withQuery(c.Tokens)},
		{http.MethodPost, "/tokens", withBody(c.AddToken)},
		{http.MethodDelete, "/tokens/{name}", ofName(c.RemoveToken)},
		{http.MethodPost, "/groups", withBody(c.SetGroups)},
		{http.MethodPut, "/github/{name}", ofName(c.Link)},
		{http.MethodDelete, "/github/{name}", ofName(c.Unlink)},
		{http.MethodGet, "/audit", c.serveAudit},
		{http.MethodGet, "/audit/records", withQuery(c.AuditPage)},
		{http.MethodPost, "/audit", withBody(c.ConfigureAudit)},
		{http.MethodGet, "/limits", ofTeam(c.Limits)},
		{http.MethodPost, "/limits/{name}", ofNameWithBody(c.SetLimit)},
		{http.MethodDelete, "/limits/{name}", ofName(c.ResetLimit)},
		{http.MethodDelete, "", ofTeam(c.RemoveTeam)},
		{http.MethodGet, "/api/v1/teams", withQuery(c.Teams)},
		{http.MethodPost, "/api/v1/teams", withBody(c.AddTeam)},
		{http.MethodPost, "/api/v1/backup", c.serveBackup},
		{http.MethodPut, "/servers/{server}/data/{name}", c.serveRestoreData},
		{http.MethodGet, "/api/v1/me", ofTeam(c.Me)},
	}
}

func (r route) pattern() string {
	if strings.HasPrefix(r.path, "/api/") {
		return r.method + " " + r.path
	}
	return r.method + " " + routePrefix + r.path
}

// Patterns lists what Handler serves.
func (c *Control) Patterns() (patterns []string) {
	for _, r := range c.routes() {
		patterns = append(patterns, r.pattern())
	}
	return patterns
}

// Handler serves the API, under /api/v1/.
func (c *Control) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range c.routes() {
		mux.Handle(r.pattern(), c.handle(r.serve))
	}
	mux.Handle("/", c.handle(func(_ context.Context, x *exchange) error {
		return client.Errorf(client.NotFound, "the API has no %.20s %.200q; check that the client is as new as the platform", x.r.Method, x.r.URL.Path)
	}))
	return mux
}

func ofTeam[Reply any](operation func(context.Context, Caller) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error { return x.reply(operation(ctx, x.caller)) }
}

func ofServer[Reply any](operation func(context.Context, Caller, string) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error { return x.reply(operation(ctx, x.caller, x.server())) }
}

func ofName[Reply any](operation func(context.Context, Caller, string) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		return x.reply(operation(ctx, x.caller, x.r.PathValue("name")))
	}
}

func ofNameWithBody[Request, Reply any](operation func(context.Context, Caller, string, Request) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		return withBody(func(ctx context.Context, caller Caller, request Request) (Reply, error) {
			return operation(ctx, caller, x.r.PathValue("name"), request)
		})(ctx, x)
	}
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

func withQuery[Request, Reply any](operation func(context.Context, Caller, Request) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		request, err := client.ParseQuery[Request](x.r.URL.Query())
		if err != nil {
			return err
		}
		return x.reply(operation(ctx, x.caller, request))
	}
}

func withBody[Request, Reply any](operation func(context.Context, Caller, Request) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		var request Request
		if err := x.decode(&request); err != nil {
			return err
		}
		return x.reply(operation(ctx, x.caller, request))
	}
}

func ofServerWithBody[Request, Reply any](operation func(context.Context, Caller, string, Request) (Reply, error)) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		return withBody(func(ctx context.Context, caller Caller, request Request) (Reply, error) {
			return operation(ctx, caller, x.server(), request)
		})(ctx, x)
	}
}

func (c *Control) serveUpload(ctx context.Context, x *exchange) error {
	return x.reply(c.Upload(ctx, x.caller, x.body(client.MaxUpload)))
}

func (c *Control) serveRemove(ctx context.Context, x *exchange) error {
	purge, err := x.flag("purge")
	if err != nil {
		return err
	}
	return x.reply(struct{}{}, c.Remove(ctx, x.caller, x.server(), purge))
}

func (c *Control) serveFollow(ctx context.Context, x *exchange) error {
	return c.Follow(ctx, x.caller, x.server(), x.r.PathValue("deployment"), x.emit)
}

func (c *Control) serveLogs(ctx context.Context, x *exchange) error {
	request, err := client.ParseQuery[client.LogsRequest](x.r.URL.Query())
	if err != nil {
		return err
	}
	return c.Logs(ctx, x.caller, x.server(), request, func(lines []bus.Line) error { return x.emit(client.Event{Lines: lines}) })
}

func (c *Control) serveWorkspace(ctx context.Context, x *exchange) error {
	return c.Workspace(ctx, x.caller, x.server(), func(r io.Reader) error {
		x.w.Header().Set("Content-Type", binaryType)
		_, err := io.Copy(x, r)
		return err
	})
}
