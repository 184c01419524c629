package toolchain

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Reach asks each of the registries for a package, as an install would, and returns their URLs without credentials.
// Its error names the fix.
func (r Registries) Reach(ctx context.Context) (urls []string, err error) {
	var t tried
	for _, registry := range slices.Sorted(maps.Values(r.npm.registries)) {
		t.try(ctx, registry, "/yarn", r.npm.ca, r.npm.authorization(registry), ".npmrc")
	}
	for _, index := range append([]string{r.pip.index}, r.pip.extra...) {
		t.try(ctx, index, "/pip/", r.pip.ca, "", "pip.conf")
	}
	return t.urls, t.err
}

// Reach asks each of the module proxies for a module, and answers as Registries.Reach does.
func (m Modules) Reach(ctx context.Context) (urls []string, err error) {
	var t tried
	for _, proxy := range httpURL.FindAllString(m["GOPROXY"], -1) {
		t.try(ctx, proxy, "/golang.org/x/mod/@v/list", "", "", "GOPROXY")
	}
	return t.urls, t.err
}

// tried is the registries that have been asked, and what is wrong with them.
type tried struct {
	urls []string
	err  error
}

func (t *tried) try(ctx context.Context, registry, page, ca, authorization, setting string) {
	if !strings.HasPrefix(registry, "http") || slices.Contains(t.urls, public(registry)) {
		return
	}
	t.urls = append(t.urls, public(registry))
	response, err := askRegistry(ctx, registry, page, ca, authorization)
	if err != nil {
		t.err = errors.Join(t.err, fmt.Errorf("%s does not answer (%w); check %s, HTTPS_PROXY and SLIPWAY_CA_FILE", public(registry), err, setting))
		return
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotFound || code == http.StatusGone: // a private one need not have the package
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		t.err = errors.Join(t.err, fmt.Errorf("%s refuses access (%d); put a valid credential in %s", public(registry), code, setting))
	case code >= http.StatusBadRequest:
		t.err = errors.Join(t.err, fmt.Errorf("%s answers %d; try again later, or check %s and HTTPS_PROXY", public(registry), code, setting))
	}
}

// askRegistry gets a page, with the credential given or else any in the registry's URL.
func askRegistry(ctx context.Context, registry, page, ca, authorization string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(registry, "/")+page, nil)
	if err != nil {
		return nil, errors.New("it is not a URL")
	}
	request.Header.Set("Accept", "text/html, */*;q=0.1")
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if exists(ca) {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(rootsWith(ca))
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	return response, errors.Unwrap(err) // the wrapper quotes the URL, whose user may be a token
}
