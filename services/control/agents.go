package control

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/agent"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Agents are the operator's settings for the agent tools. Zeros take the defaults.
type Agents struct {
	Off           bool   // serve neither the tools nor their uploads
	MaxUpload     int64  // 64 MiB
	MaxConcurrent int    // deploys at once: 2
	Version       string // slipway's, as clients are told
}

func (a Agents) withDefaults() Agents {
	a.MaxUpload, a.MaxConcurrent = cmp.Or(a.MaxUpload, client.MaxUpload), cmp.Or(a.MaxConcurrent, 2)
	return a
}

func agentsOff() error {
	return client.Errorf(client.NotFound,
		"the operator has switched the hosted agent tools off; use slipway mcp, with a token from slipway token add NAME --scope agent")
}

// AgentRoutes serves the agent tools and their uploads, unless they are off. The tools call the API as their
// caller, so they are authorized and audited where everything else is.
func (c *Control) AgentRoutes() map[string]http.Handler {
	if c.cfg.Agents.Off {
		return nil
	}
	api, schemas := c.Handler(), sdk.NewSchemaCache()
	return map[string]http.Handler{
		agent.Path:                c.handle(func(ctx context.Context, x *exchange) error { return c.serveAgent(ctx, x, api, schemas) }),
		"PUT " + agent.UploadPath: http.HandlerFunc(c.serveRedeem),
	}
}

// serveAgent gives each request a server of its own, so that any replica can answer any.
func (c *Control) serveAgent(ctx context.Context, x *exchange, api http.Handler, schemas *sdk.SchemaCache) error {
	if origin := x.r.Header.Get("Origin"); origin != "" && !strings.HasPrefix(c.cfg.PublicURL+"/", origin+"/") {
		return client.Errorf(client.Forbidden, "pages of the origin %.200q may not use the agent tools; use a client that is not a web page", origin)
	}
	message, err := io.ReadAll(x.body(sdk.DefaultMaxRequestBodyBytes))
	if err != nil {
		return err
	}
	team, _, err := c.store.Teams.Get(ctx, x.caller.Token.Team) // an operator's token may have none
	if ignore(err, store.ErrNotFound) != nil {
		return err
	}
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	// A legacy client cancels by a request of its own, which may reach another replica.
	key := func(id string) string { return store.NameKey(x.caller.Token.ID, gjson.GetBytes(message, id).Raw) }
	method := gjson.GetBytes(message, "method").Str
	deploys := method == mcp.CallTool && agent.Deploys(gjson.GetBytes(message, "params.name").Str)
	if deploys {
		stop, err := c.cfg.Bus.OnCancelCall(key("id"), cancel)
		if err != nil {
			return err
		}
		defer stop()
	} else if method == mcp.Cancelled {
		if err := c.cfg.Bus.CancelCall(key("params.requestId")); err != nil {
			return err
		}
	}

	_, secret, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	server := agent.NewServer(call, agent.Config{
		API: client.InProcess(api, secret, cmp.Or(team.Name, store.DefaultTeam)), Hosted: true, Schemas: schemas,
		Version: c.cfg.Agents.Version, MaxUpload: c.cfg.Agents.MaxUpload, MaxConcurrent: c.cfg.Agents.MaxConcurrent,
	})
	request := x.r.WithContext(ctx)
	request.Body = io.NopCloser(bytes.NewReader(message))
	x.w.Header().Set("X-Accel-Buffering", "no")
	// The token is what stops a rebound name, and a proxy on this machine passes on a Host that is not local.
	options := &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: !deploys, DisableLocalhostProtection: true}
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP(x.w, request)
	return nil
}

// connectAgent makes a token even where clients can sign in, since the token is what tells agents apart.
func (c *Control) connectAgent(ctx context.Context, caller Caller, request client.ConnectRequest) (client.Connection, error) {
	switch {
	case c.cfg.Agents.Off:
		return client.Connection{}, agentsOff()
	case request.Server != "":
		return client.Connection{}, client.Errorf(client.Invalid, "the agent tools are for all of a team's servers; leave out the name, or --agent")
	}
	token, err := c.AddToken(ctx, caller, client.TokenRequest{Name: "agent", Member: request.Member, Scope: store.ScopeAgent, Expires: request.Expires})
	endpoint := client.Endpoint{Type: "http", URL: c.cfg.PublicURL + agent.Path, Headers: map[string]string{"Authorization": "Bearer " + token.Secret}}
	return client.Connection{Servers: map[string]client.Endpoint{"slipway": endpoint}}, err
}
