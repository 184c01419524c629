package control_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/services/control"
)

// serve answers an instance's calls with the parameters that they carry.
func (h *harness) serve(instance string) {
	listener := relay.NewListener(h.Bus)
	h.t.Cleanup(listener.Close)
	must(listener.Serve(instance, func(_ context.Context, call relay.Call, _ func(string) error) (string, error) {
		switch m := call.Message; {
		case m.Method == mcp.ListTools:
			return "", nil
		case m.Param("name").Str != "greet":
			return "", mcp.Errorf(mcp.CodeInvalidParams, "unknown tool")
		default:
			return mcp.Response(m.ID, m.Param("arguments").Raw), nil
		}
	}))
}

func TestToolsAndCall(t *testing.T) {
	h := start(t)
	queued := must(h.api.Deploy(h.ctx, from("acme/weather")))
	refused(t, failure(h.api.Tools(h.ctx, "weather")), client.ServerError, "no live release")
	h.work(nil)
	h.follow(queued)
	equal(t, string(must(h.api.Tools(h.ctx, "weather")).Tools[0]), `{"name":"greet","description":"<b>"}`)

	must(h.api.AddMember(h.ctx, client.Member{Name: "ci"}))
	h.serve(h.record("weather").ID + "." + must(h.Store.Members.List(h.ctx, ">"))[1].Key)
	ci := client.New(h.url, h.token(client.ConnectRequest{Server: "weather", Member: "ci"}), "default")
	call := func(tool, arguments string) (json.RawMessage, error) {
		return ci.Call(h.ctx, "weather", client.CallRequest{Tool: tool, Arguments: json.RawMessage(arguments)})
	}
	const exact = `{"n":12345678901234567890,"s":"<é>"}`
	equal(t, string(must(call("greet", exact))), exact)
	refused(t, failure(call("other", "")), client.ServerError, "unknown tool")
	refused(t, failure(call("greet", "[]")), client.Invalid, "JSON object")
	must(h.api.Stop(h.ctx, "weather"))
	refused(t, failure(call("greet", "")), client.ServerError, "slipway start weather")
}

func TestSecretsAreInNoReplyAndNoStream(t *testing.T) {
	h := start(t)
	h.work(nil)
	const value = "correct-horse-battery-staple"
	request := from("acme/weather")
	request.Env = map[string]string{"KEY": value}
	seen := fmt.Sprint(must(h.api.Deploy(h.ctx, request)))
	server := h.live(request)
	token := h.token(client.ConnectRequest{})
	for _, path := range []string{"", "/weather", "/weather/logs?build=true", "/weather/deployments/" + server.Newest + "/events"} {
		status, reply := h.raw(h.secret, "GET", "/api/v1/teams/default/servers"+path, nil)
		equal(t, status, 200)
		seen += reply
	}
	equal(t, strings.Contains(seen, `"env":["KEY"]`), true)
	for info := range h.Bus.JS.ListStreams(h.ctx).Info() {
		stream := must(h.Bus.JS.Stream(h.ctx, info.Config.Name))
		for seq := range info.State.LastSeq {
			if msg, err := stream.GetMsg(h.ctx, seq+1); err == nil {
				decoded, _ := base64.StdEncoding.DecodeString(strings.Trim(string(msg.Data), `"`))
				seen += msg.Subject + string(msg.Data) + string(decoded)
			}
		}
	}
	equal(t, strings.Contains(seen, "age-encryption.org"), true)
	for _, secret := range []string{value, token, h.secret} {
		equal(t, strings.Contains(seen, secret), false)
	}
}

func TestBootstrapKeepsOnlyAnOperatorsToken(t *testing.T) {
	h := start(t)
	equal(t, must(h.control.Bootstrap(h.ctx, h.secret)), h.secret)
	for _, known := range []string{"", "slip_stale", h.token(client.ConnectRequest{})} {
		secret := must(h.control.Bootstrap(h.ctx, known))
		equal(t, secret != known && secret != h.secret, true)
		equal(t, fmt.Sprint(must(client.New(h.url, secret, "default").Members(h.ctx))), "[{admin operator false}]")
	}
	equal(t, count(h, h.Store.Teams), 1)
}

func TestMembersAndConnections(t *testing.T) {
	h := start(t)
	must(h.api.Deploy(h.ctx, from("acme/admin")))
	must(h.api.AddMember(h.ctx, client.Member{Name: "aa"}))
	refused(t, failure(h.api.AddMember(h.ctx, client.Member{Name: "aa"})), client.Exists, "already")
	refused(t, failure(h.api.AddMember(h.ctx, client.Member{Name: "A A"})), client.Invalid, "not a valid name")
	refused(t, failure(h.api.AddMember(h.ctx, client.Member{Name: "everyone"})), client.Invalid, "shared")
	equal(t, fmt.Sprint(must(h.api.Members(h.ctx))), "[{aa member false} {admin operator false}]")

	equal(t, must(h.api.Connect(h.ctx, client.ConnectRequest{Server: "admin"})).Servers["admin"].URL, publicURL+"/t/default/admin/mcp")
	equal(t, must(h.api.Connect(h.ctx, client.ConnectRequest{})).Servers["default"].URL, publicURL+"/t/default/mcp")
	refused(t, failure(h.api.Connect(h.ctx, client.ConnectRequest{Server: "none"})), client.NotFound, "no server")
	refused(t, failure(h.api.Connect(h.ctx, client.ConnectRequest{Member: "none"})), client.NotFound, "no member")
}

func TestPublicURLIsChecked(t *testing.T) {
	for _, url := range []string{"", "example.com", "ftp://example.com", "https://example.com?x", "https://u:p@example.com"} {
		if _, err := control.New(control.Config{PublicURL: url}); err == nil {
			t.Errorf("%q was accepted", url)
		}
	}
}
