package builder

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"path"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
)

const rootsFile = "roots.pem"

// network is what the install's steps can reach. Credentials stay here, outside the sandbox.
type network struct {
	deployment string // its key
	allowed    []string
	front      egress.Front
	transport  *http.Transport
	env        []string // it goes before the host's settings
	added      []time.Time
	// fetcherLost is set once a fetcher has not answered, so a failed install may be no fault of the source.
	fetcherLost atomic.Bool
}

func (n *network) policy() egress.Policy {
	return egress.Policy{Public: true, Registries: n.allowed, Front: &n.front}
}

// close ends the connections to registries.
func (n *network) close() {
	if n.transport != nil {
		n.transport.CloseIdleConnections()
	}
}

// openNetwork adds the team's registries for these runtimes to the host's, and arranges for requests to be signed.
func (b *build) openNetwork(ctx context.Context, runtimes []string) error {
	n := &b.network
	n.deployment, n.allowed = b.job.Key(), b.registries.URLs()
	credentials := b.registries.Credentials()
	records, _, err := b.cfg.Store.Registries.Get(ctx, b.job.Team)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for _, record := range records {
		r := toolchain.Registry{Name: record.Name, URL: record.URL, Username: record.Username}
		if !slices.Contains(runtimes, r.Runtime()) {
			continue
		}
		if r.Secret, err = b.cfg.Key.Open(b.job.Team, record); err != nil {
			return err
		}
		b.job.Output.Printf("using the team's registry for %s: %s", r.Name, r.URL)
		b.registries, n.added = b.registries.With(r), append(n.added, record.Added)
		if record.ByOperator {
			n.allowed = append(n.allowed, r.URL)
		}
		if r.Secret != "" {
			credentials = append(credentials, r.Credential())
		}
	}
	if err := b.workspace.Root.WriteFile(path.Join(homeDir, ".yarnrc.yml"), b.registries.Yarnrc(), 0o644); err != nil {
		return err
	}
	if !b.cfg.Host.Isolated() {
		return errors.Join(b.sign(nil), b.offerCredentials())
	}
	if err := errors.Join(b.sign(credentials), b.lendGit(ctx)); err != nil {
		return err
	}
	return b.writeNpmrc()
}

// sign has requests signed on their way out, and the sandbox trust the front that does it beside all that the host trusts.
func (b *build) sign(credentials []egress.Credential) error {
	if len(credentials) == 0 && !b.cfg.Host.HasRoots() {
		return nil
	}
	n := &b.network
	roots, pool := egress.Certificates(append(egress.Roots(), b.registries.Files()...)...), x509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	n.transport = &http.Transport{
		DialContext: n.policy().DialContext, TLSClientConfig: &tls.Config{RootCAs: pool},
		DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 30 * time.Second,
	}
	if err := n.front.Sign(credentials, n.transport, b.job.Output.Printf); err != nil {
		return err
	}
	// A cafile in any npmrc, the host's global one too, would otherwise replace the bundle.
	bundle := path.Join(home, rootsFile)
	n.env = slices.Concat(n.env, egress.TrustEnv(bundle), []string{"npm_config_cafile=" + bundle, "PNPM_CONFIG_CAFILE=" + bundle})
	return b.workspace.Root.WriteFile(path.Join(homeDir, rootsFile), append(roots, n.front.Authority()...), 0o644)
}

var (
	credentialLine = regexp.MustCompile(`(?i)(_auth|_password|username|npmAuth)\w*"?\s*[=:][^\r\n]*`)
	placeholder    = regexp.MustCompile(`\$\{(\w{1,100})\}`)
)

// placeholders gives a value to each variable that the repository's settings use as a credential, since installers
// fail or ignore the file without one. It is no secret: the front puts the real one in its place.
func (b *build) placeholders(dir string) (env []string) {
	const value, most = "bm9uZTpub25l", 32 // none:none, which also passes for _auth and _password
	for _, folder := range (project.Project{Dir: dir}).Folders() {
		for _, name := range []string{".npmrc", ".yarnrc.yml"} {
			text, _ := project.Read(b.workspace.app.FS(), path.Join(folder, name), project.MaxManifest)
			for _, line := range credentialLine.FindAll(text, most) {
				if match := placeholder.FindSubmatch(line); match != nil {
					env = append(env, string(match[1])+"="+value)
				}
			}
		}
	}
	return env
}
