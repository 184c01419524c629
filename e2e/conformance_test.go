//go:build linux

package e2e

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

const conformanceSuite = "@modelcontextprotocol/conformance@0.2.0-alpha.11"

func TestConformanceIsTheSameThroughTheGateway(t *testing.T) {
	t.Parallel()
	node := newNode(t)
	suite := filepath.Join(npmPackage(t, conformanceSuite), "@modelcontextprotocol", "conformance")
	// A server starts from a script, so this one hands its stdio to the binary.
	dir := folder(t, fixture(files{"index.js": `require("node:child_process").execFileSync("./server", { stdio: "inherit" });`}))
	server := filepath.Join(dir, "server")
	output(t, []string{"CGO_ENABLED=0"}, "go", "build", "-ldflags=-s", "-o", server, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	name := shared.deploy(t, dir).Name

	for _, e := range eras() {
		t.Run(e.name, func(t *testing.T) {
			direct := judge(t, node, suite, e, serveDirectly(t, server, e))
			member := unique() // whose instance is a fresh one
			shared.run(t, "member", "add", member)
			relayed := judge(t, node, suite, e, withToken(t, shared.endpoint(t, name, "--member", member)))
			both := maps.Clone(direct)
			maps.Copy(both, relayed)
			for _, c := range slices.SortedFunc(maps.Keys(both), compareChecks) {
				if direct[c].Status == relayed[c].Status {
					continue
				}
				report := t.Logf
				if c.scored {
					report = t.Errorf
				}
				report("%+v: directly %+v, through the gateway %+v", c, direct[c], relayed[c])
			}
			t.Logf("directly: %v; through the gateway: %v", direct.tally(), relayed.tally())
			if direct.tally()["scored SUCCESS"] < 50 {
				t.Error("too few checks passed directly for the comparison to mean anything")
			}
		})
	}
}

// newNode finds the Node 22 or newer that the suite needs.
func newNode(t *testing.T) string {
	for _, node := range []string{"node", "../bin/node22/bin/node"} {
		if exec.Command(node, "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() == nil {
			return node
		}
	}
	t.Skip("SKIPPED: the conformance suite needs Node 22 or newer; install it, or micromamba and run make conformance")
	return ""
}

func serveDirectly(t *testing.T, server string, e era) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := free.Addr().String()
	check(t, free.Close())
	cmd := exec.CommandContext(t.Context(), server, "-http", address, "-stateless="+strconv.FormatBool(e.name == "modern"))
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

// withToken returns a URL that needs no token, since the suite can send none.
func withToken(t *testing.T, e endpoint) string {
	target, err := url.Parse(e.URL)
	check(t, err)
	proxy := httptest.NewUnstartedServer(nil)
	proxy.Config.Handler = &httputil.ReverseProxy{
		Transport: e, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			// Once a reply begins, net/http closes the request's body, and a proxy still reading it drops the reply.
			body, _ := io.ReadAll(r.In.Body)
			r.Out.URL, r.Out.Body = target, io.NopCloser(bytes.NewReader(body))
			if r.In.Header.Get("Origin") == proxy.URL { // the proxy stands for the gateway; any other origin passes as it is
				r.Out.Header.Set("Origin", "http://"+target.Host)
			}
		},
	}
	proxy.Start()
	t.Cleanup(proxy.Close)
	return proxy.URL + "/mcp"
}

// checkID names a check. A scenario may make the same one several times.
type checkID struct {
	scenario, id string
	repeat       int
	scored       bool
}

func compareChecks(a, b checkID) int {
	return slices.Compare([]string{a.scenario, a.id}, []string{b.scenario, b.id})
}

type verdict struct{ ID, Status, ErrorMessage string }

type verdicts map[checkID]verdict

func (all verdicts) tally() map[string]int {
	tally := map[string]int{}
	for c, v := range all {
		tally[map[bool]string{true: "scored ", false: "unscored "}[c.scored]+v.Status]++
	}
	return tally
}

// judge runs the scenarios that an era requires.
func judge(t *testing.T, node, suite string, e era, address string) verdicts {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	results := t.TempDir()
	// It exits 1 when a check fails, which is only a verdict to compare.
	printed, _ := exec.CommandContext(ctx, node, filepath.Join(suite, "dist", "index.js"),
		"server", "--url", address, "--requirements", e.version, "--output-dir", results).CombinedOutput()
	contains(t, string(printed), "\nTotal: ")
	requirements, err := os.ReadFile(filepath.Join(suite, "requirements", e.version+".yaml"))
	check(t, err)
	folders, err := os.ReadDir(results)
	check(t, err)
	all := verdicts{}
	for _, f := range folders {
		scenario := regexp.MustCompile(`^server-(.*)-\d{4}-\d\d-\d\dT`).FindStringSubmatch(f.Name())[1]
		unscored := regexp.MustCompile(`- scenario: ` + regexp.QuoteMeta(scenario) + `\s+leg: server`).Match(requirements)
		checks, err := os.ReadFile(filepath.Join(results, f.Name(), "checks.json"))
		check(t, err)
		repeats := map[string]int{}
		for _, v := range decode[[]verdict](t, string(checks)) {
			all[checkID{scenario, v.ID, repeats[v.ID], !unscored}] = v
			repeats[v.ID]++
		}
	}
	return all
}
