package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"
)

const (
	providerTimeout = 10 * time.Second
	maxProviderBody = 1 << 20
	// Reading the provider's metadata again also forgets the keys that it has withdrawn.
	rediscoverAfter = time.Hour
	retryAfter      = 5 * time.Second
	// However many tokens of unknown keys arrive, the provider is asked once in this time.
	keysEvery = time.Second
)

var scopePattern = regexp.MustCompile(`^[!#-\[\]-~]+$`) // RFC 6749, section 3.3

// OIDC is the operator's settings for the company's identity provider.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// GroupsClaim is a claim's name, or a path with dots.
	GroupsClaim string
	// Audience, if set, is accepted at every endpoint, beside the endpoint's own URL.
	Audience string
	// Scope is what an access token needs to call tools.
	Scope string
	// Prompt is sent when someone signs in to slipway itself.
	Prompt string
	// MaxAge is how long anything that the provider has said is believed.
	MaxAge time.Duration
}

// Interval is how often the provider is asked about a person, and how long a call may outlast its access token.
func (o OIDC) Interval() time.Duration { return o.MaxAge / 12 }

// Provider is the identity provider. It is first contacted when needed, so slipway starts without it.
type Provider struct {
	OIDC
	client, keys *http.Client

	mu     sync.Mutex
	found  *discovery
	failed error
	next   time.Time // of reading its metadata
}

type discovery struct {
	*oidc.Provider
	// verifier leaves the audience to its caller.
	verifier *oidc.IDTokenVerifier
	scopes   []string
}

// NewProvider checks the settings. With none it returns nil.
func NewProvider(o OIDC) (*Provider, error) {
	switch {
	case o.Issuer == "" && o.ClientID == "" && o.Audience == "":
		return nil, nil
	case !IsSafeURL(o.Issuer) || strings.ContainsAny(o.Issuer, "?#@"):
		return nil, errors.New("--oidc-issuer takes the provider's https URL, such as https://id.example.com; http is only for loopback")
	case o.ClientID == "":
		return nil, errors.New("--oidc-issuer needs --oidc-client-id; register slipway with the provider to get one")
	case len(o.Scope) > 200 || !scopePattern.MatchString(o.Scope):
		return nil, fmt.Errorf("--oidc-scope is %.70q; give one scope, such as mcp", o.Scope)
	case o.GroupsClaim == "":
		return nil, errors.New("--oidc-groups-claim is empty; give a claim's name, such as groups")
	case o.MaxAge < time.Second:
		return nil, errors.New("--oidc-max-age is under a second; give a time such as 1h")
	}
	return &Provider{
		OIDC:   o,
		client: &http.Client{Timeout: providerTimeout, Transport: bounded{rate.NewLimiter(rate.Inf, 1)}},
		keys:   &http.Client{Timeout: providerTimeout, Transport: bounded{rate.NewLimiter(rate.Every(keysEvery), 1)}},
	}, nil
}

// IsSafeURL reports whether a URL is https, or http to this machine.
func IsSafeURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

// discover keeps what it last found for as long as the provider is down.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.next) {
		found, err := p.read(context.WithoutCancel(ctx))
		if err == nil {
			p.found, p.next = found, time.Now().Add(rediscoverAfter)
		} else {
			p.failed, p.next = p.unreachable(err), time.Now().Add(retryAfter)
		}
	}
	if p.found == nil {
		return nil, p.failed
	}
	return p.found, nil
}

func (p *Provider) read(ctx context.Context) (*discovery, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	verifier := provider.VerifierContext(oidc.ClientContext(context.Background(), p.keys), &oidc.Config{SkipClientIDCheck: true})
	return &discovery{provider, verifier, metadata.Scopes}, nil
}

// verify checks a JWT's signature, issuer and times. Its error is a Refusal unless the provider is at fault.
func (p *Provider) verify(ctx context.Context, raw string) (*oidc.IDToken, claims, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	token, err := found.verifier.Verify(ctx, raw)
	var all claims
	if err == nil {
		err = token.Claims(&all)
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "signature: fetching keys"): // the library keeps only the text
		return nil, nil, p.unreachable(err)
	case err != nil:
		return nil, nil, Refusal(fmt.Sprintf("the provider's token is not valid (%.200v); sign in again", err))
	case token.Subject == "":
		return nil, nil, Refusal("the provider's token names no subject; have the provider add the claim sub")
	}
	return token, all, nil
}

func (p *Provider) unreachable(err error) error {
	return fmt.Errorf("cannot use the identity provider %s: %.300s; try again, or have the operator check the --oidc settings", p.Issuer, err.Error())
}

// bounded is a transport that spaces requests out, limits replies, and sends nothing in the clear.
type bounded struct{ pace *rate.Limiter }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	if !IsSafeURL(r.URL.String()) {
		return nil, errors.New("it is not an https URL")
	}
	if err := b.pace.Wait(r.Context()); err != nil {
		return nil, err
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxProviderBody)
	}
	return response, err
}
