package main

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// firm is a node with every service's routes, where no job is done, and a caller of every kind.
type firm struct {
	*testing.T
	node        *node
	store       *store.Store
	description *description
	callers     map[callers]credential
	root        string // the first operator's id

	team, deployment string // what goes into URLs
}

type credential struct{ name, secret string }

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFirm(t *testing.T) *firm {
	t.Setenv("SLIPWAY_GITHUB_WEBHOOK_SECRET", "a secret for deliveries")
	var s settings
	s.add(pflag.NewFlagSet("", pflag.PanicOnError))
	s.listen, s.noSandbox = "127.0.0.1:0", true
	log := slog.New(slog.DiscardHandler)
	nats := sure(bus.Embed(t.TempDir(), log))
	t.Cleanup(nats.Close)
	n := sure(openNode(t.Context(), s, t.TempDir(), []bus.Service{bus.Control, bus.Webhook, bus.Gateway}, log, nats.Connect))
	t.Cleanup(n.close)
	served := make(chan error)
	go func() { served <- n.serve(t.Context(), t.Context()) }()
	t.Cleanup(func() { sure(0, <-served) })

	f := &firm{T: t, node: n, store: n.services[0].store, description: readDescription()}
	sure(access.LoadSecretsKey(t.Context(), f.store, n.keyFile(bus.Spawner)))
	f.callers = map[callers]credential{nobody: {name: "nobody"}, operator: {"the operator", sure(readLogin(n.data)).Token}}
	f.root = f.id(store.MemberKey(f.teamID(store.DefaultTeam), "admin"))
	f.callers[expired] = f.mint("expired", store.Token{Member: f.root, Expires: time.Now()})
	f.callers[revoked] = f.mint("revoked", store.Token{Member: f.root})
	f.callers[removed] = f.mint("removed", store.Token{Member: f.addMember(store.DefaultTeam, "former", store.RoleOperator)})
	f.callers[foreigner] = f.mint("another team's admin", store.Token{Member: f.addMember(store.DefaultTeam, "other", store.RoleAdmin)})
	sure(f.api(store.DefaultTeam).RemoveToken(t.Context(), "revoked"))
	sure(f.api(store.DefaultTeam).RemoveMember(t.Context(), "former"))
	f.furnish()
	return f
}

// furnish gives the firm a fresh team, with a token for every kind of caller.
func (f *firm) furnish() {
	api := f.newTeam()
	files, weather := f.deploy(api, "files"), f.deploy(api, "weather")
	lead, staff := f.addMember(f.team, "lead", store.RoleAdmin), f.addMember(f.team, "staff", store.RoleMember)
	f.addMember(f.team, "spare", store.RoleMember)
	f.callers[callOnly] = f.mint("a token that calls", store.Token{Member: f.root, Team: f.teamID(f.team), Scope: store.ScopeCall})
	f.callers[deployOnly] = f.mint("a token that deploys", store.Token{Member: lead, Scope: store.ScopeDeploy})
	f.callers[agentOnly] = f.mint("an agent's token", store.Token{Member: lead, Scope: store.ScopeAgent})
	f.callers[scoped] = f.mint("the server's token", store.Token{Member: lead, Servers: []string{weather}})
	f.callers[elsewhere] = f.mint("another server's token", store.Token{Member: lead, Servers: []string{files}})
	f.callers[member] = f.mint("a member", store.Token{Member: staff})
	f.callers[admin] = f.mint("an admin", store.Token{Member: lead})
}

func (f *firm) api(team string) *client.Client {
	return client.New(f.node.url, f.callers[operator].secret, team)
}

func (f *firm) id(key string) string {
	id, _, err := f.store.Names.Get(f.Context(), key)
	return sure(id, err)
}

func (f *firm) teamID(name string) string { return f.id(store.TeamKey(name)) }

func (f *firm) newTeam() *client.Client {
	f.team = strings.ToLower(rand.Text())
	api := f.api(f.team)
	sure(api.AddTeam(f.Context(), f.team))
	sure(api.Link(f.Context(), "spare"))
	return api
}

func (f *firm) deploy(api *client.Client, name string) (id string) {
	sure(api.Deploy(f.Context(), client.DeployRequest{Source: sure(deployment.ParseSource("acme/" + name))}))
	f.deployment = sure(api.Status(f.Context(), name)).Deployment.ID
	return f.id(store.ServerKey(f.teamID(f.team), name))
}

func (f *firm) addMember(team, name string, role store.Role) (id string) {
	sure(f.api(team).AddMember(f.Context(), client.Member{Name: name, Role: role}))
	return f.id(store.MemberKey(f.teamID(team), name))
}

// mint makes a token as the operator would, so only its member's role holds it back.
func (f *firm) mint(name string, token store.Token) credential {
	token.Name, token.Role = name, store.RoleOperator
	return credential{name, sure(access.Mint(f.Context(), f.store, &token))}
}

// patterns lists the node's routes, and in place of a service's own mux, those of that.
func (f *firm) patterns() (all []string) {
	for pattern, handler := range f.node.handlers() {
		if inner, ok := handler.(mounted); ok {
			all = append(all, inner.patterns...)
		} else {
			all = append(all, pattern)
		}
	}
	return all
}

// send returns a status, and the text of an error or of JSON. It does not wait for a stream to end.
func (f *firm) send(who callers, route, body string) (status int, reply string) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	filled := strings.NewReplacer("{team}", f.team, "{server}", "weather", "{name}", "spare", "{deployment}", f.deployment, "{number}", "1").Replace(route)
	method, path, has := strings.Cut(filled, " ")
	if !has {
		method, path = http.MethodPost, filled
	}
	request := sure(http.NewRequestWithContext(ctx, method, f.node.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	if who != nobody {
		request.Header.Set("Authorization", "Bearer "+f.callers[who].secret)
	}
	response, err := http.DefaultClient.Do(request)
	sure(0, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") == "application/json" {
		reply = string(sure(io.ReadAll(response.Body)))
	} else if response.Header.Get("Content-Type") == "application/octet-stream" { // a backup fails if its client leaves
		sure(io.Copy(io.Discard, response.Body))
	}
	f.checkReply(route, response, reply)
	return response.StatusCode, reply
}
