package gateway

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
)

func tool(name string) string { return mcp.Set(echoTool, "name", mcp.JSON(name)) }

func TestBrokenServersDoNotBreakATeamsList(t *testing.T) {
	w := newWorld(t, func(g *Gateway, _ *http.Server) { g.patience.aside = 200 * time.Millisecond })
	for _, name := range []string{"failing", "hung", "lost", "stopped"} {
		w.deploy(name, echoTool)
	}
	w.deploy("odd", echoTool, echoTool, "5", `{"name":"schemaless"}`, `{"inputSchema":{}}`)
	w.serve("failing", func(context.Context, relay.Call, func(string) error) (string, error) {
		return "", errors.New("crashed")
	})
	w.hold("hung")
	w.edit("lost", func(s *deployment.Server) { s.Live.Handshake.Catalog.Name = "missing" })
	w.edit("stopped", stop)
	w.edit("unbuilt", start)
	w.do(w.modern(teamPath, mcp.ListTools, "")).want(http.StatusOK, "result.resultType", "complete", "result.cacheScope", "private",
		"result.tools.#.name", `["failing__echo","hello__echo","hung__echo","odd__echo"]`)
	w.do(w.modern(teamPath, mcp.CallTool, `{"name":"stopped__echo"}`)).want(http.StatusOK, "error.message", "stopped is stopped; run slipway start stopped")
	w.do(w.modern(teamPath, "resources/list", "")).want(http.StatusNotFound, "error.code", "-32601")
}

func TestEveryListedAliasReachesItsTool(t *testing.T) {
	w := newWorld(t)
	names := []string{"b__c", "c", "_c", "files.read", "files_read", "世界", strings.Repeat("long", 30)}
	servers := []string{"a", "a.b", "a_", "a__b", strings.Repeat("s", 63)}
	for _, server := range servers {
		var tools []string
		for _, name := range names {
			tools = append(tools, tool(name))
		}
		w.deploy(server, tools...)
		w.serve(server, func(ctx context.Context, call relay.Call, emit func(string) error) (string, error) {
			response, err := echo(ctx, call, emit)
			if response != "" {
				response = mcp.Set(response, "result.server", mcp.JSON(server))
			}
			return response, err
		})
	}
	w.edit("hello", remove)
	session := w.initialize(teamPath, mcp.Legacy)
	aliases := gjson.Get(w.do(session.call(mcp.ListTools, "")).want(http.StatusOK), "result.tools.#.name").Array()
	equal(w, len(aliases), len(servers)*len(names))
	equal(w, aliases[0].Str, "a__b__c")
	for i, alias := range aliases {
		w.do(session.call(mcp.CallTool, `{"name":`+alias.Raw+`}`)).want(http.StatusOK, "result.server", servers[i/len(names)], "result.params.name", names[i%len(names)])
	}
	w.do(session.call(mcp.GetPrompt, `{"name":"a__poem"}`)).want(http.StatusOK, "result.params.name", "poem")
	w.do(session.call("completion/complete", `{"ref":{"type":"ref/prompt","name":"a__poem"}}`)).want(http.StatusOK, "result.params.ref.name", "poem")
	for _, name := range []string{"", "a", "a__", "z__c", "a__c-HAAAAAAAA", "a-HAAAAAAAA__c"} {
		w.do(session.call(mcp.CallTool, `{"name":"`+name+`"}`)).want(http.StatusOK, "error.code", "-32602")
	}
}

func TestATeamsListHasEveryPageOfARunningServer(t *testing.T) {
	w := newWorld(t)
	w.serve("hello", func(ctx context.Context, call relay.Call, emit func(string) error) (string, error) {
		switch m := call.Message; {
		case mcp.Remembered(m):
			return mcp.Response(m.ID, `{"tools":[`+echoTool+`],"nextCursor":"2"}`), nil
		case m.Param("cursor").Str == "2":
			return mcp.Response(m.ID, `{"tools":[`+tool("added.later")+`]}`), nil
		}
		return echo(ctx, call, emit)
	})
	added := alias("hello", "added.later")
	w.do(w.modern(teamPath, mcp.ListTools, "")).want(http.StatusOK, "result.tools.#.name", `["hello__echo","`+added+`"]`)
	w.do(w.modern(teamPath, mcp.CallTool, `{"name":"`+added+`"}`)).want(http.StatusOK, "result.params.name", "added.later")
}

func TestAliasesAreAcceptedAndDistinct(t *testing.T) {
	accepted := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	servers := rapid.StringMatching(`a[a._-]{0,3}|a{38,62}[ab]`)
	names := rapid.OneOf(rapid.StringMatching(`[a._é-]{1,4}|a{18,70}[ab]`), rapid.StringN(1, 200, -1))
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string][2]string{}
		for range 30 {
			server, name := servers.Draw(t, "server"), names.Draw(t, "name")
			_, imitation, _ := strings.Cut(alias(server, name), separator)
			for _, name := range []string{name, imitation} {
				got, owner := alias(server, name), [2]string{server, name}
				if other, taken := owners[got]; taken && other != owner || !accepted.MatchString(got) {
					t.Fatalf("%q is the alias of %q, and of %q", got, owner, other)
				}
				owners[got] = owner
			}
		}
	})
}
