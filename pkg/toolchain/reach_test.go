package toolchain_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

func TestReachNamesTheFixAndNoCredential(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case strings.HasPrefix(r.URL.Path, "/down/"):
			w.WriteHeader(http.StatusBadGateway)
		case strings.HasPrefix(r.URL.Path, "/gone/"):
			w.WriteHeader(http.StatusGone)
		case strings.HasPrefix(r.URL.Path, "/cut/"):
			panic(http.ErrAbortHandler)
		case password != "s3cret" && r.Header.Get("Authorization") != "Bearer s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer registry.Close()
	for _, c := range []struct{ name, path, secret, want string }{
		{"npm", "/", "s3cret", "] <nil>"},
		{"pypi", "/", "s3cret", "] <nil>"},
		{"@acme", "/", "old-s3cret", "refuses access (401); put a valid credential in .npmrc"},
		{"pypi:acme", "/", "old-s3cret", "refuses access (401); put a valid credential in pip.conf"},
		{"npm", "/down/", "", "answers 502"},
		{"pypi", "/cut/", "s3cret", "does not answer"},
	} {
		r := toolchain.Registries{}.With(toolchain.Registry{Name: c.name, URL: registry.URL + c.path, Secret: c.secret})
		if got := fmt.Sprint(r.Reach(t.Context())); !strings.Contains(got, c.want) || !strings.Contains(got, registry.URL) || strings.Contains(got, "s3cret") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	as := func(password string) string { return strings.Replace(registry.URL, "://", "://ci:"+password+"@", 1) }
	for proxies, want := range map[string]string{
		as("s3cret") + "|" + registry.URL + "/gone,direct": fmt.Sprintf("[%s %[1]s/gone] <nil>", registry.URL),
		as("old-s3cret"): "refuses access (401); put a valid credential in GOPROXY",
		"off":            "[] <nil>",
	} {
		if got := fmt.Sprint(toolchain.Modules{"GOPROXY": proxies}.Reach(t.Context())); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s: got %s", proxies, got)
		}
	}
}
