package gateway

import (
	"context"
	"net/http"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const sqlTool = `{"name":"sql","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"region"},` +
	`"dry":{"type":"boolean","x-mcp-header":"Dry"},"a.b":{"type":"object","properties":{"rows":{"type":"integer","x-mcp-header":"Rows"}}}}}}`

func TestDiscoveryComesFromTheCatalog(t *testing.T) {
	w := newWorld(t)
	got := w.do(w.modern(helloPath, mcp.Discover, ""))
	got.want(http.StatusOK, "result.supportedVersions.0", mcp.Modern, "result."+mcp.MetaServerInfo+".name", "greeter", "result.instructions", "Be kind.",
		"result.resultType", "complete", "result.ttlMs", "0", "result.cacheScope", "private", "result.capabilities.tools.listChanged", "true", "result.protocolVersion", "")
	equal(w, got.Header.Get(sessionHeader), "")
}

func TestBadMessagesGetTheProtocolsErrors(t *testing.T) {
	w := newWorld(t)
	good := mcp.ModernRequest(mcp.Request("7", mcp.ListTools, ""), mcp.Client{})
	post := func(body string, headers ...string) *http.Request {
		return w.request(http.MethodPost, helloPath, body, append([]string{versionHeader, mcp.Modern, "Mcp-Method", mcp.ListTools}, headers...)...)
	}
	for code, requests := range map[string][]*http.Request{
		"-32700": {post(""), post(`{"jsonrpc":`)},
		"-32600": {post("5"), post(`{"id":1,"method":"x"}`), post(mcp.Response("1", "{}")), post(`{"jsonrpc":"2.0","id":1,"method":"tools/list","Method":"tools/call"}`)},
		"-32602": {
			post(mcp.Request("7", mcp.ListTools, "")), post(mcp.Delete(good, "params."+mcp.MetaVersion)), post(mcp.Delete(good, "params."+mcp.MetaCapabilities)),
			post(mcp.Set(good, "params."+mcp.MetaLogLevel, `"loud"`)), w.modern(helloPath, mcp.Listen, ""),
		},
		"-32020": {
			post(good, versionHeader, ""), post(good, versionHeader, mcp.Legacy), post(mcp.Set(good, "params."+mcp.MetaVersion, `"2025-11-25"`)),
			post(good, "Mcp-Method", ""), post(good, "Mcp-Method", "Tools/List"),
			w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`, "Mcp-Name", ""), w.modern(helloPath, mcp.GetPrompt, `{"name":"poem"}`, "Mcp-Name", "ode"),
			w.modern(helloPath, mcp.ReadResource, `{"uri":"a:b"}`, "Mcp-Name", "=?base64?YTpi!?="),
		},
	} {
		for _, r := range requests {
			w.do(r).want(http.StatusBadRequest, "error.code", code)
		}
	}
	w.do(post(mcp.Set(good, "params."+mcp.MetaVersion, `"2099-01-01"`), versionHeader, "2099-01-01")).
		want(http.StatusBadRequest, "id", "7", "error.code", "-32022", "error.data.requested", "2099-01-01", "error.data.supported.0", mcp.Modern)
	for _, method := range []string{mcp.Initialize, "ping", mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe} {
		w.do(w.modern(helloPath, method, "")).want(http.StatusNotFound, "error.code", "-32601", "id", "7")
	}
	for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodPut} {
		w.do(w.request(method, helloPath, "")).want(http.StatusMethodNotAllowed)
	}
}

func TestAServersErrorSetsTheStatusForModernClientsOnly(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	session := w.initialize(helloPath, mcp.Legacy)
	for code, status := range map[int]int{mcp.CodeMethodNotFound: 404, mcp.CodeMissingCapability: 400, mcp.CodeInvalidParams: 200} {
		for r, status := range map[*http.Request]int{w.modern(helloPath, "x/y", ""): status, session.call("x/y", ""): 200} {
			calling := w.send(r)
			next(w, far).respond <- mcp.Failure("7", mcp.Errorf(code, "no"))
			next(w, calling).want(status, "error.code", mcp.JSON(code))
		}
	}
}

func TestMarkedArgumentsMustMatchTheirHeaders(t *testing.T) {
	w := newWorld(t)
	w.deploy("hello", sqlTool)
	w.serve("hello", echo)
	for _, test := range []struct {
		arguments, header, value string
		status                   int
	}{
		{`{"region":"eu"}`, "Region", "eu", 200},
		{`{"region":"é"}`, "Region", "=?base64?w6k=?=", 200},
		{`{"region":"=?base64?x"}`, "Region", "=?base64?x", 200},
		{`{"region":null}`, "Unknown", "x", 200},
		{`{"dry":false}`, "Dry", "false", 200},
		{`{"a.b":{"rows":42.0}}`, "Rows", "42", 200},
		{`{"region":"eu"}`, "Region", "", 400},
		{`{"region":"eu"}`, "Region", "us", 400},
		{`{"region":"é"}`, "Region", "é", 400},
		{`{"region":"é"}`, "Region", "=?base64?w6k?=", 400},
		{`{}`, "Region", "eu", 400},
		{`{"dry":false}`, "Dry", "False", 400},
		{`{"a.b":{"rows":42}}`, "Rows", "43", 400},
	} {
		for path, tool := range map[string]string{helloPath: "sql", teamPath: "hello__sql"} {
			w.do(w.modern(path, mcp.CallTool, `{"name":"`+tool+`","arguments":`+test.arguments+`}`, "Mcp-Param-"+test.header, test.value)).
				want(test.status, "error.code", map[int]string{400: "-32020"}[test.status])
		}
	}
}

func TestOnlyADisconnectCancelsAModernCall(t *testing.T) {
	w := newWorld(t)
	far := w.hold("hello")
	ctx, disconnect := context.WithCancel(t.Context())
	w.send(w.modern(helloPath, mcp.CallTool, `{"name":"echo"}`).WithContext(ctx))
	call := next(w, far)
	equal(w, call.Client.Modern, true)
	w.do(w.request(http.MethodPost, helloPath, mcp.Notification(mcp.Cancelled, `{"requestId":7}`), versionHeader, mcp.Modern)).want(http.StatusAccepted)
	equal(w, len(far), 0)
	disconnect()
	next(w, call.ctx.Done())
}
