package spawner_test

import (
	"context"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/services/spawner"
)

func TestEqualIDsAndTokensNeverCross(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	legacy, other, modern := r.connect("legacy"), r.connect("legacy"), r.connect("modern")
	leaving, leave := context.WithCancel(t.Context())
	defer leave()
	var responses []chan mcp.Message
	for _, c := range []*client{legacy, other, modern} {
		progress, response := c.begin(leaving, toolCall("hold", `"ms":600000`))
		equal(r, "token", progress.Param("progressToken").Raw, `"token"`)
		responses = append(responses, response)
	}
	legacy.send(t.Context(), mcp.Notification(mcp.Cancelled, `{"requestId":"id","reason":"bored"}`))
	equal(r, "response to a cancelled call", (<-responses[0]).Raw, "")
	r.eventually("the cancellation", func() bool { return legacy.call("cancelled", "") == "bored" })

	legacy.call("go", "")
	for _, response := range responses[1:] {
		m := <-response
		equal(r, "id", m.ID, `"id"`)
		r.contains(text(m), "v1 ")
	}
	modern.begin(leaving, toolCall("hold", `"ms":600000`))
	leave()
	r.eventually("a disconnect to cancel", func() bool { return len(legacy.call("cancelled", "")) > len("bored") })
}

func TestALegacyClientAnswersServersOfBothEras(t *testing.T) {
	r := start(t)
	for _, era := range []string{"legacy", "modern"} {
		r.deploy(r.built(era, "v1"))
		c, stranger := r.connect("legacy"), r.connect("legacy")
		r.contains(c.call("ask", `"method":"elicitation/create"`), "elicitation/create", "support")
		c.Capabilities = []byte(`{"elicitation":{}}`)
		question, response := c.begin(t.Context(), toolCall("ask", `"method":"elicitation/create"`))
		equal(r, "question", question.Method, "elicitation/create")
		stranger.send(t.Context(), mcp.Response(question.ID, `{"action":"forged"}`))
		c.send(t.Context(), mcp.Response(question.ID, `{"action":"accept"}`))
		equal(r, era, text(<-response), `{"action":"accept"}`)
	}
}

func TestAModernClientResumesALegacyCallOnce(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	c, stranger := r.connect("modern"), r.connect("modern")
	c.Capabilities = []byte(`{"roots":{}}`)
	request := toolCall("ask", `"method":"roots/list"`)
	asked := gjson.Parse(c.send(t.Context(), request).Result)
	equal(r, "result", asked.Get("resultType").Str, "input_required")
	equal(r, "question", asked.Get("inputRequests.input.method").Str, "roots/list")

	other := r.connect("legacy")
	other.Capabilities = c.Capabilities
	question, response := other.begin(t.Context(), request)
	other.send(t.Context(), mcp.Response(question.ID, `{"roots":[2]}`))
	equal(r, "another's answer while the call is parked", text(<-response), `{"roots":[2]}`)

	retry := mcp.Set(mcp.Set(request, "params.requestState", asked.Get("requestState").Raw), "params.inputResponses", `{"input":{"roots":[1]}}`)
	r.contains(text(stranger.send(t.Context(), retry)), "unknown, used or expired")
	done := c.send(t.Context(), retry)
	equal(r, "answer", text(done), `{"roots":[1]}`)
	equal(r, "result", gjson.Get(done.Result, "resultType").Str, "complete")
	r.contains(text(c.send(t.Context(), retry)), "unknown, used or expired")
}

func TestWhatNamesNoCallReachesAClientOnlyWhenThereIsNoDoubt(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	c, other := r.connect("legacy"), r.connect("legacy")
	c.LogLevel, c.Capabilities, other.Capabilities = "warning", []byte(`{"sampling":{}}`), []byte(`{"sampling":{}}`)
	c.call("log", "")
	equal(r, "level", c.next().Param("level").Str, "error")

	other.begin(t.Context(), toolCall("hold", `"ms":600000`))
	c.call("log", "")
	r.contains(c.call("ask", `"method":"sampling/createMessage"`), "exactly one client")
	equal(r, "messages passed on", len(c.heard)+len(other.heard), 0)
	r.awaitLog("error: error")
}

func TestAServerOfBothErasIsLegacyOnceAClientNeedsThat(t *testing.T) {
	r := start(t)
	r.deploy(r.built("dual", "v1"))
	modern, legacy := r.connect("modern"), r.connect("legacy")
	equal(r, "era for the first client", modern.call("era", ""), "modern")
	equal(r, "era for a plain legacy client", legacy.call("era", ""), "modern")
	legacy.Capabilities = []byte(`{"sampling":{}}`)
	equal(r, "era for one that may be asked", legacy.call("era", ""), "legacy")
	equal(r, "era afterwards", modern.call("era", ""), "legacy")
}

func TestSubscriptionsAreSharedAndSurviveARestart(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	modern, legacy := r.connect("modern"), r.connect("legacy")
	modern.listen(`"resourceSubscriptions":["a:1"]`)
	legacy.listen("")
	for _, step := range [][2]string{{mcp.Subscribe, "a:1"}, {mcp.Subscribe, "b:2"}, {mcp.Unsubscribe, "a:1"}} {
		equal(r, step[0], legacy.send(t.Context(), mcp.Request("1", step[0], `{"uri":"`+step[1]+`"}`)).Result, "{}")
	}
	for _, era := range []string{"legacy", "modern"} {
		r.deploy(r.built(era, "v2"))
		r.change(func(s *deployment.Server) { s.Restarts++ })
		equal(r, era, r.connect("legacy").call("touch", `"uri":"a:1"`), "a:1,b:2")
		r.connect("legacy").call("touch", `"uri":"b:2"`)
		equal(r, "modern client's update", modern.next().Param("uri").Str, "a:1")
		equal(r, "legacy client's update", legacy.next().Param("uri").Str, "b:2")
	}
}

func TestUnrulyOutputCostsAtMostItsOwnCall(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.Message = 17 << 20 })
	r.deploy(r.built("legacy", "v1"))
	c := r.connect("legacy")
	process := c.call("who", "")
	equal(r, "after noise", c.call("noise", ""), "heard")
	equal(r, "size", len(c.call("large", `"size":16777216`)), 16<<20)
	r.contains(c.call("large", `"size":20000000`), "19 MiB", "limit is 17 MiB")
	equal(r, "process", c.call("who", ""), process)
	r.awaitLog("hello\n", `{"level":30}`)
}

func TestAHiddenToolIsNeitherListedNorCalled(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	c, listener := r.connect("legacy"), r.connect("legacy")
	listener.listen(`"toolsListChanged":true`)
	r.change(func(s *deployment.Server) { s.Hidden = []string{"first", "write"} })
	equal(r, "notification", listener.next().Method, mcp.ToolsChanged)
	names := func() string {
		return gjson.Get(c.send(t.Context(), mcp.Request("1", mcp.ListTools, "")).Result, "tools.#.name").Raw
	}
	equal(r, "tools in the catalog", names(), `["second"]`)
	c.call("who", "")
	equal(r, "the process's first page", names(), `[]`)

	write := toolCall("write", `"path":"/data/x","text":""`)
	for _, raw := range []string{write, mcp.Set(write, "params.name", `["write"]`), mcp.Set(write, "params.name", `"Write "`), mcp.Delete(write, "id")} {
		r.contains(text(c.send(t.Context(), raw)), "has no tool")
	}
	r.contains(c.call("read", `"path":"/data/x"`), "ENOENT")
}
