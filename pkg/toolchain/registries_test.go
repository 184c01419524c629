//go:build unix

package toolchain

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const token = "s3cret"

// registry serves an npm package and a wheel whose executables are shell scripts, to holders of the token.
type registry struct {
	*httptest.Server
	files          *httptest.Server
	tarball, wheel []byte
}

func serveRegistry(t *testing.T) *registry {
	r := &registry{tarball: tarball(), wheel: wheel()}
	r.files = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(r.wheel) }))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		switch path := req.URL.Path; {
		case req.Header.Get("Authorization") != "Bearer "+token && password != token:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(path, "/simple/"):
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<a href="%s/uv-1.0.0-py3-none-any.whl">uv-1.0.0-py3-none-any.whl</a>`, r.files.URL)
		case strings.HasSuffix(path, ".tgz"):
			_, _ = w.Write(r.tarball)
		default:
			name := path[len("/npm/"):]
			fmt.Fprintf(w, `{"name":%[1]q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0","dist":{"tarball":"%s/npm/tool.tgz"}}}}`, name, r.URL)
		}
	}))
	t.Cleanup(r.Close)
	t.Cleanup(r.files.Close)

	// Settings files as an editor on Windows leaves them.
	dir, address := t.TempDir(), strings.TrimPrefix(r.URL, "http:")
	write(t, dir+"/npmrc", fmt.Sprintf("registry=%[1]s/npm/\r\n@acme:registry=%[1]s/acm/\r\n%[2]s/npm/:_authToken=${THE_TOKEN}\r\n%[2]s/acm/:_authToken = \"%[3]s\"\r\n", r.URL, address, token))
	write(t, dir+"/pip.conf", fmt.Sprintf("[global]\r\nindex-url = http://user:%s@%s/simple\r\n", token, address[2:]))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "NPM_CONFIG_") || strings.HasPrefix(upper, "PIP_") || strings.HasPrefix(upper, "UV_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("THE_TOKEN", token)
	t.Setenv("npm_config_userconfig", dir+"/npmrc")
	t.Setenv("npm_config_globalconfig", dir+"/none")
	t.Setenv("PIP_CONFIG_FILE", dir+"/pip.conf")
	t.Setenv("PIP_NO_CACHE_DIR", "1")
	return r
}

func tarball() []byte {
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"package/package.json", `{"name":"tool","version":"1.0.0"}`}, {"package/bin/bun", "#!/bin/sh\necho bun\n"}} {
		_ = w.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1]))})
		_, _ = io.WriteString(w, file[1])
	}
	_, _ = w.Close(), zipped.Close()
	return b.Bytes()
}

func wheel() []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, text := range map[string]string{
		"uv-1.0.0.data/scripts/uv":    "#!/bin/sh\necho uv\n",
		"uv-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: uv\nVersion: 1.0.0\n",
		"uv-1.0.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"uv-1.0.0.dist-info/RECORD":   "uv-1.0.0.data/scripts/uv,,\nuv-1.0.0.dist-info/METADATA,,\nuv-1.0.0.dist-info/WHEEL,,\nuv-1.0.0.dist-info/RECORD,,\n",
	} {
		file, _ := w.Create(name)
		_, _ = io.WriteString(file, text)
	}
	_ = w.Close()
	return b.Bytes()
}

// pinning returns a Toolchain that expects the given packages.
func pinning(dir string, tarball, wheel []byte) *Toolchain {
	tc, sum := New(Config{Dir: dir}), sha512.Sum512(tarball)
	tc.pins = map[string]*pin{
		"bun": {"1.0.0", npmPackage{"tool", "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}.file("bin/bun"), newTurn()},
		"uv":  {"1.0.0", wheels{fmt.Sprintf("%x", sha256.Sum256(wheel))}.fetchUV, newTurn()},
	}
	return tc
}

func mustRun(t *testing.T, tc *Toolchain, name string) {
	p, err := tc.Tool(t.Context(), name)
	if err != nil {
		t.Error(err)
	} else if out, err := exec.CommandContext(t.Context(), "/bin/sh", p.Path).Output(); string(out) != name+"\n" {
		t.Errorf("%s says %q, %v", name, out, err)
	}
}

func TestRacingFetchesThroughTheHostsSettingsLeaveOneWholeTool(t *testing.T) {
	r, dir := serveRegistry(t), t.TempDir()
	write(t, dir+"/fetch-killed/bun", "half")
	if err := os.Chtimes(dir+"/fetch-killed", time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for _, name := range []string{"bun", "bun", "uv", "uv"} {
		// Toolchains that share only a folder race as processes do.
		wg.Go(func() { mustRun(t, pinning(dir, r.tarball, r.wheel), name) })
	}
	wg.Wait()
	if left, _ := filepath.Glob(dir + "/*/*"); len(left) != 2 {
		t.Errorf("left %v", left)
	}

	r.Close()
	mustRun(t, pinning(dir, r.tarball, r.wheel), "bun")
}

func TestAPackageWithAnotherChecksumIsRefused(t *testing.T) {
	serveRegistry(t)
	dir := t.TempDir()
	for name, want := range map[string]string{"bun": "not the pinned", "uv": "Expected sha256"} {
		if _, err := pinning(dir, nil, nil).Tool(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

// realTools fetches the pinned tools before a test points the host's settings elsewhere.
func realTools(t *testing.T) (npm, bun, uv, python Program) {
	tc := New(Config{})
	must := func(p Program, err error) Program {
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	python, _, err := tc.Select(t.Context(), "python", nil, nil)
	return must(tc.Tool(t.Context(), "npm")), must(tc.Tool(t.Context(), "bun")), must(tc.Tool(t.Context(), "uv")), must(python, err)
}

func TestRealClientsReachPrivateRegistriesOnlyWithCredentials(t *testing.T) {
	npm, bun, uv, python := realTools(t)
	r := serveRegistry(t)
	t.Setenv("npm_config_cafile", os.Getenv("PIP_CONFIG_FILE"))
	registries, err := New(Config{Dir: t.TempDir()}).Registries(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := []string{r.URL + "/acm", r.URL + "/npm", r.URL + "/simple", r.files.URL}
	if slices.Sort(want); !slices.Equal(registries.URLs(), want) {
		t.Errorf("URLs = %v, want %v", registries.URLs(), want)
	}
	if ca := os.Getenv("npm_config_cafile"); !slices.Contains(registries.Files(), ca) || !slices.Contains(registries.Env(false), "NODE_EXTRA_CA_CERTS="+ca) {
		t.Errorf("no CA file in %v and %v", registries.Files(), registries.Env(false))
	}
	if open := fmt.Sprint(registries.Env(false), registries.Npmrc(false)); strings.Contains(open, token) {
		t.Errorf("a credential in %s", open)
	}

	registries.npm.ca = ""
	for _, c := range []struct {
		args  []string
		npmrc bool
	}{
		{args: []string{npm.Path, "install", "--no-audit", "--no-update-notifier", "tool", "@acme/tool"}},
		{args: []string{bun.Path, "add", "tool"}},
		{args: []string{bun.Path, "add", "@acme/tool"}, npmrc: true},
		{args: []string{uv.Path, "pip", "install", "--python", python.Path, "--target", "out", "uv"}},
	} {
		for _, withCredentials := range []bool{true, false} {
			cmd := exec.CommandContext(t.Context(), c.args[0], c.args[1:]...)
			home := t.TempDir()
			cmd.Dir = t.TempDir()
			write(t, cmd.Dir+"/package.json", "{}")
			if c.npmrc {
				write(t, home+"/.npmrc", registries.Npmrc(withCredentials))
			}
			cmd.Env = append(registries.Env(withCredentials), "HOME="+home, "PATH="+os.Getenv("PATH"))
			if out, err := cmd.CombinedOutput(); (err == nil) != withCredentials {
				t.Errorf("%v, credentials %v: %v\n%s", c.args, withCredentials, err, out)
			}
		}
	}
}

func TestAHostWithoutNPMOrPipLeavesClientsToTheirDefaults(t *testing.T) {
	emptyHost(t)
	tc := New(Config{Dir: t.TempDir()})
	if registries, err := tc.Registries(t.Context()); err != nil || len(registries.URLs()) > 0 {
		t.Errorf("got %v, %v", registries.URLs(), err)
	}
	for name, want := range map[string]string{"npm": "npm is not installed", "bun": "npm is not installed", "uv": "pip is not installed"} {
		if _, err := tc.Tool(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheHostsUVStandsInForPip(t *testing.T) {
	_, _, uv, python := realTools(t)
	r := serveRegistry(t)
	emptyHost(t)
	t.Setenv("PATH", filepath.Dir(uv.Path))
	t.Setenv("UV_PYTHON", python.Path)
	tc := pinning(t.TempDir(), nil, r.wheel)
	if index := tc.askDefaultIndex(t.Context()); !strings.HasSuffix(index, "/simple") {
		t.Errorf("uv's default index is %q", index)
	}
	t.Setenv("UV_DEFAULT_INDEX", strings.Replace(r.URL, "//", "//user:"+token+"@", 1)+"/simple")
	mustRun(t, tc, "uv")
}

func TestAFailedPythonInstallNamesTheCauseAndTheNextStep(t *testing.T) {
	_, _, uv, _ := realTools(t)
	dir := t.TempDir()
	if err := os.Symlink(filepath.Dir(uv.Path), filepath.Join(dir, filepath.Base(filepath.Dir(uv.Path)))); err != nil {
		t.Fatal(err)
	}
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	interpreter(t, emptyHost(t, "bin")+"/bin/python3", "3.11.2")
	t.Setenv("UV_PYTHON_INSTALL_MIRROR", mirror.URL)
	for constraint, cause := range map[string]string{">=3.12,<3.13": "uv could not install 3.12.", ">=4": "offers none either"} {
		_, _, err := New(Config{Dir: dir}).Select(t.Context(), "python", []string{constraint}, nil)
		if want := "no Python fits " + constraint + " (the host has 3.11.2); install one"; err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v", err)
		}
	}
}
