package githubtest_test

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v62/github"

	"github.com/slipway-mcp/slipway/pkg/archive"
	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newServer(t *testing.T) *githubtest.Server {
	s := must(githubtest.New())
	t.Cleanup(s.Close)
	return s
}

func client(s *githubtest.Server, rt http.RoundTripper) *github.Client {
	return must(github.NewClient(&http.Client{Transport: rt}).WithEnterpriseURLs(s.URL, s.URL))
}

func TestOnlyTheAppsOwnJWTIsTaken(t *testing.T) {
	s := newServer(t)
	must(s.Create("acme/a", nil, githubtest.Options{Installed: true}))
	for name, c := range map[string]struct {
		transport http.RoundTripper
		want      int
	}{
		"the App":     {must(ghinstallation.NewAppsTransport(http.DefaultTransport, s.AppID, s.AppKey)), 200},
		"another id":  {must(ghinstallation.NewAppsTransport(http.DefaultTransport, s.AppID+1, s.AppKey)), 401},
		"another key": {ghinstallation.NewAppsTransportFromPrivateKey(http.DefaultTransport, s.AppID, must(rsa.GenerateKey(rand.Reader, 2048))), 401},
		"nobody":      {nil, 401},
	} {
		if _, resp, _ := client(s, c.transport).Apps.FindRepositoryInstallation(t.Context(), "acme", "a"); resp.StatusCode != c.want {
			t.Errorf("%s got %d, want %d", name, resp.StatusCode, c.want)
		}
	}
}

func TestAnInstallationTokenReachesOnlyItsScope(t *testing.T) {
	s := newServer(t)
	for _, name := range []string{"acme/a", "acme/b"} {
		must(s.Create(name, map[string]string{"x": ""}, githubtest.Options{Private: true, Installed: true}))
	}
	for _, c := range []struct {
		repo        string
		permissions github.InstallationPermissions
		want        int
	}{
		{"a", github.InstallationPermissions{Contents: new("read")}, 200},
		{"b", github.InstallationPermissions{Contents: new("read")}, 404},
		{"a", github.InstallationPermissions{Metadata: new("read")}, 403},
	} {
		transport := must(ghinstallation.New(http.DefaultTransport, s.AppID, 1, s.AppKey))
		transport.BaseURL = s.URL
		transport.InstallationTokenOptions = &github.InstallationTokenOptions{Repositories: []string{"a"}, Permissions: &c.permissions}
		if _, resp, _ := client(s, transport).Repositories.GetCommit(t.Context(), "acme", c.repo, "main", nil); resp.StatusCode != c.want {
			t.Errorf("reading %s with %s got %d, want %d", c.repo, github.Stringify(c.permissions), resp.StatusCode, c.want)
		}
	}
}

func TestCommitsOnABranchAreServedAsTarballs(t *testing.T) {
	s, folder := newServer(t), t.TempDir()
	for _, name := range []string{"kept", "removed"} {
		if err := os.WriteFile(filepath.Join(folder, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	repo := must(s.CreateFromFolder("acme/a", folder, githubtest.Options{DefaultBranch: "trunk"}))
	first := must(repo.Head("trunk"))
	second := must(repo.Commit("fix/it", "Fix it", map[string]string{"é run": "#!/bin/sh\n", "link": "-> kept"}, "removed"))
	api := client(s, nil).Repositories

	if _, resp, _ := api.GetCommitSHA1(t.Context(), "acme", "a", "trunk", first); resp.StatusCode != http.StatusNotModified {
		t.Errorf("polling the untouched branch got %d, want 304", resp.StatusCode)
	}
	if sha, _, err := api.GetCommitSHA1(t.Context(), "acme", "a", "fix/it", first); sha != second {
		t.Errorf("polling the new branch got %q (%v), want %q", sha, err, second)
	}
	link, _, err := api.GetArchiveLink(t.Context(), "acme", "a", github.Tarball, &github.RepositoryContentGetOptions{Ref: second}, 1)
	resp, err := http.Get(must(link, err).String())
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	root := must(os.OpenRoot(t.TempDir()))
	defer root.Close()
	if err := archive.Extract(t.Context(), resp.Body, root, archive.Limits{Bytes: 100, Files: 10}, true); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range must(os.ReadDir(root.Name())) {
		got = append(got, d.Name()+" "+must(d.Info()).Mode().String()[:4])
	}
	if want := []string{"kept -rw-", "link Lrwx", "é run -rwx"}; !slices.Equal(got, want) {
		t.Errorf("the tarball holds %q, want %q", got, want)
	}
}
