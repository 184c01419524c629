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
	try := func(registry, page, ca, authorization, setting string) {
		if !strings.HasPrefix(registry, "http") || slices.Contains(urls, public(registry)) {
			return
		}
		urls = append(urls, public(registry))
		response, failed := askRegistry(ctx, registry, page, ca, authorization)
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("%s does not answer (%w); check %s, HTTPS_PROXY and SLIPWAY_CA_FILE", public(registry), failed, setting))
			return
		}
		defer response.Body.Close()
		switch code := response.StatusCode; {
		case code == http.StatusUnauthorized || code == http.StatusForbidden:
			err = errors.Join(err, fmt.Errorf("%s refuses access (%d); put a valid credential in %s", public(registry), code, setting))
		case code >= http.StatusBadRequest && code != http.StatusNotFound: // a private one need not have the package
			err = errors.Join(err, fmt.Errorf("%s answers %d; try again later, or check %s and HTTPS_PROXY", public(registry), code, setting))
		}
	}
	for _, registry := range slices.Sorted(maps.Values(r.npm.registries)) {
		try(registry, "/yarn", r.npm.ca, r.npm.authorization(registry), ".npmrc")
	}
	for _, index := range append([]string{r.pip.index}, r.pip.extra...) {
		try(index, "/pip/", r.pip.ca, "", "pip.conf")
	}
	return urls, err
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
