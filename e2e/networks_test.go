//go:build linux

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

// companyHost can be reached only through the company's proxy.
const companyHost = "packages.company.test"

// company is a network with an authority of its own, a proxy that wants a password, and a registry that wants a token.
type company struct {
	token, caFile, proxy string
	tarball, wheel       []byte
	sites                *http.ServeMux // all that it serves, on every host
	direct               string         // where that is without the proxy
}

func openCompany(t *testing.T) *company {
	c := &company{token: unique(), caFile: filepath.Join(t.TempDir(), "ca.pem"), tarball: privateTarball(), wheel: privateWheel()}
	c.sites = http.NewServeMux()
	c.sites.Handle("/", c)
	registry := httptest.NewUnstartedServer(c.sites)
	registry.TLS = &tls.Config{Certificates: []tls.Certificate{c.certificate(t)}}
	registry.StartTLS()
	t.Cleanup(registry.Close)
	c.direct = strings.Replace(registry.Listener.Addr().String(), "127.0.0.1", directHost, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Host, ".company.test:443") || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("build:p@ss")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		outside, err := net.Dial("tcp", registry.Listener.Addr().String())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		inside, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(inside, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(outside, inside); outside.Close() }()
		_, _ = io.Copy(inside, outside)
		inside.Close()
	}))
	t.Cleanup(proxy.Close)
	c.proxy = "http://build:p%40ss@" + proxy.Listener.Addr().String()
	return c
}

// certificate returns the registry's, and writes that of its authority to the file.
func (c *company) certificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	until := time.Now().Add(time.Hour)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "Company"}, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	root.NotBefore = until.Add(-2 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	check(t, err)
	check(t, os.WriteFile(c.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	root, err = x509.ParseCertificate(der)
	check(t, err)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: companyHost}, NotBefore: root.NotBefore, NotAfter: until, DNSNames: []string{"*.company.test", "localhost"}}
	der, err = x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), key)
	check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (c *company) integrity() string {
	sum := sha512.Sum512(c.tarball)
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

const (
	tarballURL = "https://" + companyHost + "/npm/@acme/private/-/private-1.0.0.tgz"
	wheelURL   = "https://" + companyHost + "/files/private-1.0.0-py3-none-any.whl"
)

func (c *company) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	switch path := r.URL.Path; {
	case path == "/open":
		fmt.Fprint(w, "open to all")
	case r.Header.Get("Authorization") != "Bearer "+c.token && password != c.token:
		w.WriteHeader(http.StatusUnauthorized)
	case strings.HasSuffix(tarballURL, path):
		_, _ = w.Write(c.tarball)
	case strings.HasSuffix(wheelURL, path):
		_, _ = w.Write(c.wheel)
	case path == "/simple/private/":
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<a href="%s">private-1.0.0-py3-none-any.whl</a>`, wheelURL)
	case path == "/npm/@acme/private":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name": "@acme/private", "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00.000Z"}, "versions": {"1.0.0":
			{"name": "@acme/private", "version": "1.0.0", "dist": {"tarball": %q, "integrity": %q}}}}`, tarballURL, c.integrity())
	default:
		http.NotFound(w, r)
	}
}

// privateTarball is a package whose install script prints all that it can see of the installer's settings.
func privateTarball() []byte {
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	for _, file := range [][2]string{
		{"package.json", `{"name": "@acme/private", "version": "1.0.0", "scripts": {"postinstall": "env; cat $HOME/.npmrc"}}`},
		{"origin", "the company"},
	} {
		_ = w.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o644, Size: int64(len(file[1]))})
		_, _ = io.WriteString(w, file[1])
	}
	_, _ = w.Close(), zipped.Close()
	return b.Bytes()
}

func privateWheel() []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, text := range (files{
		"private.py":                       "origin = 'the company'\n",
		"private-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: private\nVersion: 1.0.0\n",
		"private-1.0.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"private-1.0.0.dist-info/RECORD":   "private.py,,\n",
	}) {
		file, _ := w.Create(name)
		_, _ = io.WriteString(file, text)
	}
	_ = w.Close()
	return b.Bytes()
}

func (p platform) addRegistry(t *testing.T, secret string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"registry", "add"}, args...)...)
	cmd.Env, cmd.Stdin = environment(p.variables()...), strings.NewReader(secret+"\r\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// workspaceFixture needs an installer, and nothing from a registry.
func workspaceFixture() files {
	return fixture(files{"package.json": `{"name": "fixture", "main": "index.js", "workspaces": ["lib"]}`, "lib/package.json": `{"name": "lib"}`})
}

// fetchTools has the pinned tools fetched by a platform that is not behind the company's proxy.
func fetchTools(t *testing.T) {
	cache, err := os.UserCacheDir()
	check(t, err)
	for tool, source := range map[string]files{
		"bun":  workspaceFixture(),
		"pnpm": fixture(files{"pnpm-workspace.yaml": "packages: [lib]", "lib/package.json": `{"name": "lib"}`}),
		"yarn": fixture(workspaceFixture(), files{".yarnrc.yml": "", "slipway.toml": `installer = "yarn"`}),
		"uv":   {"main.py": "", "requirements.txt": ""},
	} {
		if found, _ := filepath.Glob(filepath.Join(cache, "slipway", "tools", strings.Replace(tool+"-*", "yarn-", "yarn-4", 1), tool)); len(found) == 0 {
			slipway(t, shared.variables(), "deploy", folder(t, source))
		}
	}
}

func TestPrivatePackagesComeThroughAProxyAndNoStepSeesTheirCredential(t *testing.T) {
	t.Parallel()
	fetchTools(t)
	c, origin := openCompany(t), "https://"+companyHost
	p := c.up(t, "--install-timeout=30s", "UV_DEFAULT_INDEX="+origin+"/open")
	t.Run("GitHub", func(t *testing.T) { c.checkGitHub(t, p) })
	t.Run("a remote server", func(t *testing.T) { c.checkRemote(t, p) })
	p.addRegistry(t, "stale", "@acme", origin+"/npm")
	p.addRegistry(t, c.token, "pypi", origin+"/simple", "--username", "ci")
	needing := func(more files) string {
		return folder(t, fixture(files{"package.json": `{"name": "fixture", "main": "index.js", "dependencies": {"@acme/private": "1.0.0"}}`}, more))
	}
	p.deployFails(t, []string{needing(files{".npmrc": "fetch-retries=0"})}, "installing", "401")
	p.addRegistry(t, c.token, "@acme", origin+"/npm")
	listing := p.run(t, "registry", "ls") + p.run(t, "registry", "ls", "--json")
	contains(t, listing, "@acme", origin+"/npm/", "password of ci")
	lacks(t, listing, c.token)

	rule := companyHost + ":443"
	npmrc := "@acme:registry=" + origin + "/npm/\r\n//" + companyHost + "/npm/:_authToken=${NPM_TOKEN}\r\n"
	for installer, more := range map[string]files{
		"bun":  {"index.js": serverJS + "\nfetch('" + origin + "/open').then(r => r.text()).then(console.error, console.error)"},
		"pnpm": {".npmrc": npmrc, "slipway.toml": `installer = "pnpm"`},
		"yarn": {".yarnrc.yml": "npmAuthToken: ${NPM_TOKEN}\n", "slipway.toml": `installer = "yarn"`},
		"npm": {".npmrc": npmrc + "cafile=/etc/ssl/certs/ca-certificates.crt\nfetch-retries=0\n", "slipway.toml": `installer = "npm"`, "package-lock.json": fmt.Sprintf(`{"lockfileVersion": 3, "packages": {
			"": {"dependencies": {"@acme/private": "1.0.0"}},
			"node_modules/@acme/private": {"version": "1.0.0", "resolved": %q, "integrity": %q, "hasInstallScript": true}}}`, tarballURL, c.integrity())},
	} {
		p.deploy(t, needing(more), "--name", installer, "--egress", rule)
		equal(t, p.connect(t, installer).call("read", "path", "/app/node_modules/@acme/private/origin"), "the company")
		log := p.run(t, "logs", installer, "--build")
		contains(t, log, "$ "+installer, "HOME=/build", "@acme:registry=")
		lacks(t, log, c.token, "p%40ss", "trying another way")
		equal(t, strings.Contains(log, "NPM_TOKEN="), installer != "bun")
	}
	p.awaitLog(t, "bun", "open to all")

	// Python need only show what it got: a server that exits has its last words reported.
	python := "import private, sys, urllib.request\nsys.exit(private.origin + ' is ' + urllib.request.urlopen('" + origin + "/open').read().decode())\n"
	p.deployFails(t, []string{folder(t, files{
		"main.py": python, "pyproject.toml": "[project]\nname = 'app'\nversion = '1'\ndependencies = ['private']\n",
		"uv.lock": fmt.Sprintf("version = 1\nrequires-python = '>=3.8'\n[[package]]\nname = 'app'\nversion = '1'\nsource = {virtual = '.'}\ndependencies = [{name = 'private'}]\n"+
			"[[package]]\nname = 'private'\nversion = '1.0.0'\nsource = {registry = '%s/simple'}\nwheels = [{url = '%s', hash = 'sha256:%x'}]\n", origin, wheelURL, sha256.Sum256(c.wheel)),
	}), "--egress", rule}, "starting", "the company is open to all")
	p.deployFails(t, []string{folder(t, files{"main.py": python, "requirements.txt": "private\n"}), "--egress", rule}, "starting", "the company is open to all")

	cached := folder(t, workspaceFixture())
	p.deploy(t, cached, "--name", "cached")
	p.addRegistry(t, "rotated", "@acme", origin+"/npm")
	p.deploy(t, cached, "--name", "cached")
	contains(t, p.run(t, "logs", "cached", "--build"), "a registry has changed")
	p.run(t, "registry", "rm", "@acme")
	contains(t, p.fail(t, "registry", "rm", "@acme"), "there is no registry")
	lacks(t, p.fail(t, "registry", "add", "npm", "https://ci:"+c.token+"@"+companyHost)+p.log(), c.token)
	check(t, filepath.WalkDir(p.data, func(path string, _ fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(c.token)) {
			t.Errorf("%s holds the token", path)
		}
		return nil
	}))
}

func TestGitDependenciesOfTheServersOwnerAreReadThroughTheFetcher(t *testing.T) {
	t.Parallel()
	private := githubtest.Options{Private: true, Installed: true}
	library := push(t, files{"package.json": `{"name": "library", "version": "1.0.0", "scripts": {"postinstall": "env"}}`, "origin": "a private repository"}, private)
	api, err := url.Parse(github.URL)
	check(t, err)
	needing := func(spec string) files {
		return fixture(files{"package.json": fmt.Sprintf(`{"name": "fixture", "main": "index.js", "dependencies": {"library": %q}}`, spec)})
	}
	r := push(t, needing("git+ssh://git@"+api.Host+"/"+library.source+".git#main"), private)
	shared.deploy(t, r.source)
	equal(t, shared.connect(t, r.name).call("read", "path", "/app/node_modules/library/origin"), "a private repository")
	log := shared.run(t, "logs", r.name, "--build")
	contains(t, log, "GIT_CONFIG_COUNT")
	lacks(t, log, "ghs_")

	module := push(t, files{"setup.py": "import setuptools\nsetuptools.setup(name='module', py_modules=['module'])", "module.py": "origin = 'a private module'"}, private)
	r = push(t, files{
		"main.py": "import module, sys\nsys.exit(module.origin)", "requirements.txt": "module @ git+https://" + api.Host + "/" + module.source + ".git",
	}, private)
	shared.deployFails(t, []string{r.source}, "starting", "a private module")

	// The App can read this one too, but it is another owner's.
	_, err = github.Create("other/"+library.name, files{"package.json": `{"name": "library", "version": "1.0.0"}`}, private)
	check(t, err)
	r = push(t, needing("git+http://git.slipway.internal/other/"+library.name+".git"), private)
	shared.deployFails(t, []string{r.source}, "installing")
	contains(t, shared.run(t, "logs", r.name, "--build"), "not a repository of an owner that the team is linked to")
}
