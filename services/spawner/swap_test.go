package spawner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/services/spawner"
)

func TestASwapLetsOldCallsFinishBesideNewOnes(t *testing.T) {
	r := start(t)
	r.deploy(r.built("legacy", "v1"))
	old, fresh, listener := r.connect("legacy"), r.connect("legacy"), r.connect("modern")
	listener.listen(`"toolsListChanged":true`)
	old.Capabilities = []byte(`{"sampling":{}}`)
	question, response := old.begin(t.Context(), toolCall("ask", `"method":"sampling/createMessage"`))

	r.deploy(r.built("legacy", "v2"))
	r.contains(fresh.call("who", ""), "v2 ")
	equal(r, "notification", listener.next().Method, mcp.ToolsChanged)
	equal(r, "directories during the drain", len(r.volumes()), 2)
	old.send(t.Context(), mcp.Response(question.ID, `{"from":"before"}`))
	equal(r, "old call", text(<-response), `{"from":"before"}`)
	r.eventually("the old directory unmounted", func() bool { return len(r.volumes()) == 1 })
}

func TestTwoProcessesNeverShareData(t *testing.T) {
	r := start(t, func(l *spawner.Limits) { l.DataDrain, l.Stop = time.Second, time.Second })
	r.deploy(r.built("legacy", "v1"))
	old := r.connect("legacy")
	old.call("write", `"path":"/data/db","text":"rows"`)
	old.call("stubborn", "")
	_, response := old.begin(t.Context(), toolCall("hold", `"ms":600000`))

	r.deploy(r.built("legacy", "v2"))
	asked := time.Now()
	r.contains(r.connect("legacy").call("who", ""), "v2 ")
	if waited := time.Since(asked); waited < r.Limits.DataDrain+r.Limits.Stop {
		t.Errorf("the new process answered after %v, while the old one still had the data", waited)
	}
	if ended := text(<-response); !strings.HasPrefix(ended, "v1 ") { // the fixture answers when its stdin closes
		t.Errorf("the old call ended with %q", ended)
	}
}
