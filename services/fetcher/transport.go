package fetcher

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	retries    = 2
	firstPause = 200 * time.Millisecond
	maxReply   = 32 << 20
)

// A retrying transport tries again after a passing failure, and turns every
// error status into a refusal: go-github types only some of them, and neither
// its archive links nor ghinstallation keep GitHub's message.
type retrying struct {
	next http.RoundTripper
}

func (t retrying) RoundTrip(req *http.Request) (*http.Response, error) {
	for try := 0; ; try++ {
		resp, err := t.next.RoundTrip(req)
		if err == nil && resp.StatusCode < http.StatusBadRequest {
			return resp, nil
		}
		passing := err != nil || resp.StatusCode >= http.StatusInternalServerError
		if err == nil {
			err = newRefusal(resp)
		}
		if !passing || try == retries {
			return nil, err
		}
		if !wait.For(req.Context(), firstPause<<try) {
			return nil, req.Context().Err()
		}
		if req.GetBody != nil {
			req = req.Clone(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// An apiOnly transport talks to the API's origin and no other. The transports
// above it add a token for any host, even after a redirect.
type apiOnly struct {
	base *url.URL
	next http.RoundTripper
}

func (t apiOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.base.Scheme || !strings.EqualFold(req.URL.Host, t.base.Host) {
		return nil, fmt.Errorf("it redirects to %s://%s, where credentials are not sent", req.URL.Scheme, req.URL.Host)
	}
	resp, err := t.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}
