package fetcher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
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
	seconds, secondsErr := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	reset, resetErr := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case secondsErr == nil:
		r.reset = time.Now().Add(time.Duration(seconds) * time.Second)
	case resetErr == nil && resp.Header.Get("X-RateLimit-Remaining") == "0":
		r.reset = time.Unix(reset, 0)
	case r.status == http.StatusTooManyRequests || strings.Contains(r.message, "rate limit"):
		r.reset = time.Now().Add(time.Minute)
	}
	return r
}

// status is that of a refusal, or else zero.
func status(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// denied reports whether GitHub refused for a reason that waiting does not cure.
func denied(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status < http.StatusInternalServerError && r.reset.IsZero()
}

// ofToken reports whether it was the request for the App's token that failed, and not the call that needed it.
func ofToken(err error) bool {
	_, ok := errors.AsType[*ghinstallation.HTTPError](err)
	return ok
}
