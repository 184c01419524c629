//go:build linux

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
)

// described returns the platform behind a proxy that holds each reply, and each line of a stream, to the API's description.
func described(t *testing.T, p platform) platform {
	_, text := p.get(t, "/api/v1/openapi.json", "")
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	check(t, err)
	check(t, document.Validate(t.Context()))
	router, err := legacy.NewRouter(document)
	check(t, err)
	target, err := url.Parse(p.URL)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(_ http.ResponseWriter, r *http.Request, err error) { t.Errorf("%s %s: %v", r.Method, r.URL, err) }
	proxy.ModifyResponse = func(response *http.Response) error {
		route, _, err := router.FindRoute(response.Request)
		if err != nil {
			return err
		}
		for name := range response.Request.URL.Query() {
			if route.Operation.Parameters.GetByInAndName("query", name) == nil {
				t.Errorf("%s: the parameter %s is not described", route.Path, name)
			}
		}
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
		reply := route.Operation.Responses.Status(response.StatusCode)
		if reply == nil {
			reply = route.Operation.Responses.Default()
		}
		media := response.Header.Get("Content-Type")
		for line := range bytes.Lines(body) {
			value, err := openapi3filter.JSONBodyDecoder(bytes.NewReader(line), nil, nil, nil)
			if err == nil {
				err = reply.Value.Content[media].Schema.Value.VisitJSON(value, openapi3.EnableJSONSchema2020())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return platform{server.URL, p.Token}
}

func TestTheAPIIsAsDescribed(t *testing.T) {
	t.Parallel()
	p := described(t, shared)
	name := p.deploy(t, folder(t, fixture()), "--env", "KEY=value").Name
	p.run(t, "call", name, "log", `{"text": "the last line"}`)
	p.awaitLog(t, name, "the last line")
	equal(t, decode[struct{ Text string }](t, p.run(t, "logs", name, "--tail", "1", "--json")).Text, "the last line")
	for _, args := range [][]string{
		{"ls"}, {"status", name}, {"releases", name}, {"tools", name}, {"logs", name, "--build"}, {"secret", "ls", name},
		{"egress", "ls", name}, {"audit", "--server", name}, {"token", "ls"}, {"member", "ls"}, {"team", "ls"},
	} {
		p.run(t, args...)
	}
	contains(t, p.fail(t, "rollback", name, "9"), "no release 9")
	get := func(path string) string { _, body := p.get(t, "/api/v1/teams/default"+path, p.Token); return body }
	contains(t, get("/servers/"+name+"/deployments"), `"number":1`)
	contains(t, get("/servers/"+name+"/deployments/1"), `"plan":`)
	eventually(t, "the call is counted", func() bool { return strings.Contains(get("/servers/"+name+"/calls"), `"calls":1,`) })
	contains(t, get("/audit/records?limit=1&server="+name), `"action":"POST servers/{server}/rollback"`, `"next":`)
	contains(t, get("/audit/records?kind=call&server="+name), `"tool":"log"`)
	p.run(t, "rm", name, "--purge")
}
