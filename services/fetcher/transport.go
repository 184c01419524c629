package fetcher

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	retries    = 2
	firstPause = 200 * time.Millisecond
	maxReply   = 32 << 20
)

// A refusal is an error status from GitHub. It holds no URL, since a download link is a secret.
type refusal struct {
	status  int
	message string
	header  http.Header
	reset   time.Time // when the rate limit ends, if that was the cause
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%d %.200s", r.status, cmp.Or(r.message, http.StatusText(r.status)))
}

func newRefusal(resp *http.Response) *refusal {
	defer resp.Body.Close()
	var body struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&body) // a proxy's error page has no message
	r := &refusal{status: resp.StatusCode, message: body.Message, header: resp.Header}
	if r.status != http.StatusForbidden && r.status != http.StatusTooManyRequests {
		return r
	}
	wait, waitErr := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	reset, resetErr := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case waitErr == nil:
		r.reset = time.Now().Add(time.Duration(wait) * time.Second)
	case resetErr == nil && resp.Header.Get("X-RateLimit-Remaining") == "0":
		r.reset = time.Unix(reset, 0)
	case r.status == http.StatusTooManyRequests || strings.Contains(r.message, "rate limit"):
		r.reset = time.Now().Add(time.Minute)
	}
	return r
}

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
		select {
		case <-time.After(firstPause << try):
		case <-req.Context().Done():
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
