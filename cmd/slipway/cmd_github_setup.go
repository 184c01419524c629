package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/slipway-mcp/slipway/services/fetcher"
)

const (
	webhookPath  = "/webhooks/github"
	setupTimeout = time.Hour // GitHub's code lasts no longer
	maxAppName   = 34
	// GitHub wants a public URL even for a webhook that is off. This name is reserved, so it is nobody's.
	nowhere = "https://example.com"
)

var (
	organizationPattern = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9_-]{0,38})?$`)
	privateName         = regexp.MustCompile(`(?i)^[^.]*$|\.(localhost|local|internal|lan|home\.arpa)$`)
	carrierNAT          = netip.MustParsePrefix("100.64.0.0/10")

	setupPage = template.Must(template.New("").Parse(`<!doctype html>
<meta charset="utf-8"><title>slipway</title>
<form method="post" action="{{.Action}}">
<p>The App may read the code and the checks of the repositories that you choose, and write commit statuses.</p>
<input type="hidden" name="manifest" value="{{.Manifest}}">
<button autofocus>Create the App on GitHub</button>
</form>
`))
)

// appSetup is what a user asks of a new App.
type appSetup struct {
	name, organization, publicURL string
	port                          uint16
	replace                       bool
}

func (c *cli) githubSetupCommand() *cobra.Command {
	var s appSetup
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Create a GitHub App in the browser, and save its credentials",
		Long: `Create a GitHub App in the browser, and save its credentials in the data folder for slipway up.
If GitHub cannot reach --public-url, the App's webhook is off and slipway finds pushes by polling.
For GitHub Enterprise, set SLIPWAY_GITHUB_API_URL.`,
		Example: `  slipway github setup
  slipway github setup --org acme --public-url https://mcp.example.com`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return c.setUpGitHub(ctx, s)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.organization, "org", "", "the `organization` that owns the App (default: your own account)")
	flags.StringVar(&s.publicURL, "public-url", "", "the `URL` by which GitHub reaches the platform")
	flags.StringVar(&s.name, "app-name", "", "the App's `name`, unique on GitHub (default: slipway and a random word)")
	flags.Uint16Var(&s.port, "port", 0, "the loopback port for the browser, to forward over SSH (default: any)")
	flags.BoolVar(&s.replace, "replace", false, "replace the App that is saved in the data folder")
	return cmd
}

func (s appSetup) check(data string) error {
	public, err := url.Parse(cmp.Or(s.publicURL, nowhere))
	web := err == nil && (public.Scheme == "http" || public.Scheme == "https") && public.Hostname() != ""
	_, missing := os.Stat(appFile(data))
	switch {
	case !web || public.User != nil || strings.ContainsAny(s.publicURL, "?#"):
		return errors.New("--public-url takes a URL such as https://mcp.example.com")
	case !organizationPattern.MatchString(s.organization):
		return fmt.Errorf("%.50q is not the name of an organization; give it as it is in github.com/NAME", s.organization)
	case utf8.RuneCountInString(s.name) > maxAppName:
		return fmt.Errorf("an App's name may have %d characters; give a shorter one", maxAppName)
	case missing == nil && !s.replace:
		return fmt.Errorf("%s holds an App already; see slipway github ls, or add --replace to give up its key", appFile(data))
	}
	return prepareData(data)
}

// reachable guesses by the name alone whether GitHub can deliver to a URL. An Enterprise Server may
// be on the same private network.
func reachable(publicURL, apiURL string) bool {
	u, err := url.Parse(publicURL)
	if err != nil {
		return false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	ip, notIP := netip.ParseAddr(host)
	ip = ip.Unmap()
	switch api := apiRoot(apiURL); {
	case host == "" || strings.HasSuffix("."+host, ".localhost") || notIP == nil && !ip.IsGlobalUnicast():
		return false
	case api != fetcher.DefaultAPI && !strings.HasSuffix(api, ".ghe.com"):
		return true
	case notIP == nil:
		return !ip.IsPrivate() && !carrierNAT.Contains(ip)
	}
	return !privateName.MatchString(host)
}

func (c *cli) setUpGitHub(ctx context.Context, s appSetup) error {
	if err := s.check(c.data); err != nil {
		return err
	}
	known, _ := readGitHub(c.data, os.Getenv) // a file that is spoilt is being replaced
	g := fetcher.GitHub{APIURL: cmp.Or(os.Getenv("SLIPWAY_GITHUB_API_URL"), known.APIURL, fetcher.DefaultAPI)}
	active := reachable(s.publicURL, g.APIURL)
	if !active {
		s.publicURL = nowhere
	}
	app, err := c.awaitApp(ctx, g, s, active)
	if err != nil {
		return err
	}
	next := "Its webhook is on."
	if !active {
		next = "Its webhook is off, since GitHub has no --public-url that it can reach; slipway finds pushes by polling."
	}
	if os.Getenv("SLIPWAY_GITHUB_APP_ID") != "" {
		next += "\nUnset SLIPWAY_GITHUB_APP_ID and SLIPWAY_GITHUB_APP_KEY_FILE, which override it."
	}
	return c.print(map[string]any{"id": app.ID, "slug": app.Slug, "file": appFile(c.data), "install_url": app.InstallURL(), "webhook": active},
		"Created the App %s, and saved it in %s.\n%s\nInstall it on your repositories, then start or restart slipway up:\n\n  %s\n",
		app.Slug, appFile(c.data), next, app.InstallURL())
}

// awaitApp serves the two pages of the manifest flow, until GitHub has sent the browser back.
func (c *cli) awaitApp(ctx context.Context, g fetcher.GitHub, s appSetup, active bool) (app fetcher.App, err error) {
	state := rand.Text()
	action, err := g.ManifestURL(s.organization, state)
	if err != nil {
		return app, err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.port))
	if err != nil {
		return app, fmt.Errorf("%w; choose another --port", err)
	}
	defer listener.Close()
	here := "http://" + listener.Addr().String()
	name := cmp.Or(s.name, "slipway-"+strings.ToLower(rand.Text()[:6]))
	webhook := strings.TrimRight(s.publicURL, "/") + webhookPath
	manifest, err := json.Marshal(fetcher.Manifest(name, s.publicURL, here+"/created", webhook, active))
	if err != nil {
		return app, err
	}

	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	created := make(chan fetcher.App, 1)
	pages := http.NewServeMux()
	pages.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = setupPage.Execute(w, map[string]string{"Action": action, "Manifest": string(manifest)}) // fails only if the browser left
	})
	pages.HandleFunc("GET /created", func(w http.ResponseWriter, r *http.Request) {
		app, err := c.saveApp(ctx, g, r.FormValue("code"))
		if err != nil {
			c.notes.printf("slipway: %v\n", err)
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		http.Redirect(w, r, app.InstallURL(), http.StatusSeeOther)
		select {
		case created <- app:
		default:
		}
	})
	server := &http.Server{Handler: withState(state, pages), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	c.commentary().printf("Open this in a browser on this machine:\n\n  %s/?state=%s\n\n", here, state)
	select {
	case app = <-created:
		leaving, cancel := context.WithTimeout(ctx, time.Second) // a browser keeps spare connections open
		defer cancel()
		_ = server.Shutdown(leaving)
		return app, nil
	case <-ctx.Done():
		return app, errors.New("stopped waiting for the browser, and saved nothing; run slipway github setup again")
	}
}

func (c *cli) saveApp(ctx context.Context, g fetcher.GitHub, code string) (fetcher.App, error) {
	app, err := g.CreateApp(ctx, code)
	if err != nil {
		return app, fmt.Errorf("%w; reload the browser's page, or start again from the link", err)
	}
	if err := writeJSON(appFile(c.data), savedApp{app, g.APIURL}); err != nil {
		return app, fmt.Errorf("cannot save the App: %w; delete it at %s, and start again from the link", err, app.URL)
	}
	return app, nil
}

// withState keeps other web pages and other users of this machine from slipping in an App of theirs.
func withState(state string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("state")), []byte(state)) != 1 {
			http.Error(w, "this is not from the link that slipway github setup printed; open that", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
