//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

const (
	companyGitHub = "github.company.test"
	// directHost is reached only if NO_PROXY is heeded: the proxy refuses it, and Go exempts just the lower-case spelling.
	directHost = "LocalHost"
)

// up starts a platform inside the company's network.
func (c *company) up(t *testing.T, settings ...string) *process {
	t.Cleanup(func() { c.removeBundles(t) })
	return up(t, append(append(github.AppEnv(),
		"SLIPWAY_CA_FILE="+c.caFile, "HTTPS_PROXY="+c.proxy, "NO_PROXY=example.test, localhost",
		"SLIPWAY_GITHUB_API_URL=https://"+companyGitHub+"/api/v3", "SLIPWAY_NODE_MIRROR=https://"+companyHost+"/node",
	), settings...)...)
}

// removeBundles takes from the user's cache what slipway made of this authority, which no later run has.
func (c *company) removeBundles(t *testing.T) {
	cache, err := os.UserCacheDir()
	check(t, err)
	authority := readText(t, c.caFile)
	bundles, _ := filepath.Glob(filepath.Join(cache, "slipway", "tools", "roots-*.pem"))
	for _, bundle := range bundles {
		if text, _ := os.ReadFile(bundle); strings.Contains(string(text), authority) { // another run may have removed its own
			check(t, os.Remove(bundle))
		}
	}
}

// serveGitHub puts the stand-in behind the company's certificate. The tarballs of one repository come from the direct host.
func (c *company) serveGitHub(direct string) {
	api, _ := url.Parse(github.URL)
	c.sites.Handle(companyGitHub+"/", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: api.Host}) },
		ModifyResponse: func(r *http.Response) error {
			if link, err := r.Location(); err == nil {
				host := "codeload.company.test"
				if strings.Contains(link.Path, direct) {
					host = c.direct
				}
				r.Header.Set("Location", "https://"+host+"/codeload/"+link.Port()+link.RequestURI())
			}
			return nil
		},
	})
	c.sites.Handle("/codeload/{port}/{path...}", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = "http", "127.0.0.1:"+r.In.PathValue("port"), "/"+r.In.PathValue("path")
	}})
}

func (c *company) checkGitHub(t *testing.T, p *process) {
	private := githubtest.Options{Private: true, Installed: true}
	direct := push(t, fixture(), private)
	c.serveGitHub(direct.name)
	p.deploy(t, direct.source)

	library := push(t, files{"package.json": `{"name": "library", "version": "1.0.0"}`, "origin": "a private repository"}, private)
	r := push(t, fixture(files{"package.json": fmt.Sprintf(`{"name": "fixture", "main": "index.js",
		"dependencies": {"library": "git+https://%s/%s.git"}}`, companyGitHub, library.source)}), private)
	p.deploy(t, r.source)
	equal(t, p.connect(t, r.name).call("read", "path", "/app/node_modules/library/origin"), "a private repository")
}

func (c *company) checkRemote(t *testing.T, p *process) {
	const host = "mcp.company.test"
	server := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "origin"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the company"}}}, nil, nil
	})
	c.sites.Handle(host+"/", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true}))

	// The proxy would let this through, so only the policy can refuse it.
	p.deployFails(t, []string{"https://" + host + "/mcp", "--name", "denied", "--egress", companyHost + ":443"}, "starting", host+":443 is denied")
	p.deploy(t, "https://"+host+"/mcp", "--name", "remote", "--egress", host+":443")
	equal(t, p.connect(t, "remote").call("origin"), "the company")
}

// The mirrors hold impostors, which are small: a tool that fails its checksum has come all the way.
func TestToolsComeThroughAProxyWhateverAuthorityTheHostsInstallersName(t *testing.T) {
	t.Parallel()
	c, other, origin := openCompany(t), openCompany(t), "https://"+companyHost
	c.sites.HandleFunc("/node/index.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"version": "v99.0.0"}]`) })
	c.sites.HandleFunc("/node/v99.0.0/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "an impostor") })
	c.sites.HandleFunc("/mirror/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %q, "versions": {"1.22.22": {"name": "yarn", "version": "1.22.22", "dist": {"tarball": "%s/impostor.tgz"}}}}`, filepath.Base(r.URL.Path), origin)
	})
	c.sites.HandleFunc("/impostor.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(c.tarball) })
	// Only pip's own settings name the authority of its index.
	other.sites.HandleFunc("/index/uv/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="uv-0.0.7-py3-none-any.whl">uv</a>`)
	})
	settings := folder(t, files{"pip.conf": "[global]\ncert = " + other.caFile})
	p := c.up(t, "XDG_CACHE_HOME="+t.TempDir(),
		"npm_config_registry="+origin+"/mirror/", "npm_config_cafile="+other.caFile, "npm_config_fetch_retries=0",
		"PIP_CONFIG_FILE="+filepath.Join(settings, "pip.conf"), "PIP_CERT=", "PIP_FIND_LINKS=", "PIP_RETRIES=0", "PIP_INDEX_URL=https://"+other.direct+"/index")

	for want, source := range map[string]files{
		"does not match its published checksum": fixture(files{".nvmrc": "99"}),
		"not the pinned":                        fixture(workspaceFixture(), files{"slipway.toml": `installer = "yarn"`}),
		"from versions: 0.0.7":                  {"main.py": "", "requirements.txt": "private"},
	} {
		name := unique()
		r := slipway(t, p.variables(), "deploy", folder(t, source), "--name", name)
		contains(t, r.stderr+p.run(t, "logs", name, "--build"), want)
	}
}
