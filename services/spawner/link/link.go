// Package link gives a peer a server that speaks HTTP, by putting a bridge behind the peer's pipes.
package link

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bridge"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

const (
	maxRedirects = 5
	// A call that meets a connection as the server closes it cannot be sent again. Servers wait 2
	// seconds or more before they close one, and remote ones 5 or more.
	localIdle  = time.Second
	remoteIdle = 4 * time.Second
)

// Target is a server's endpoint, and the way to it.
type Target struct {
	URL  *url.URL
	SSE  bool
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Header goes to the origin of URL and to no other.
	Header http.Header
	// Local says that the server is a process of this machine's. Its redirects are not followed.
	Local bool
	// Unauthorized is the next step for a user whom the server refuses.
	Unauthorized string
	Mask         func(string) string
}

// Outcome is how one request went.
type Outcome struct {
	Status   int
	Location string
	Err      error
}

// Link is one session with a server.
type Link struct {
	*peer.Peer
	target    Target
	transport *http.Transport
	first     atomic.Pointer[Outcome]
	cancel    func()
	closed    chan struct{}
	err       error
}

// Open makes a link, which sends nothing until its peer does.
func Open(target Target, cfg peer.Config) *Link {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Link{target: target, cancel: cancel, closed: make(chan struct{})}
	l.transport = &http.Transport{DialContext: target.Dial, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: remoteIdle}
	if target.Local {
		l.transport.IdleConnTimeout = localIdle
	}
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	cfg.Stdin, cfg.Stdout = stdin, stdout
	l.Peer = peer.New(cfg)
	go func() {
		defer close(l.closed)
		l.err = bridge.Run(ctx, bridge.Config{
			URL: target.URL.String(), In: in, Out: out,
			Warn: func(err error) { cfg.Log("slipway: %v", err) },
			Server: &bridge.Server{
				Client: &http.Client{Transport: l, CheckRedirect: l.follows},
				SSE:    target.SSE, Local: target.Local, Unauthorized: target.Unauthorized, Mask: target.Mask,
			},
		})
		_ = errors.Join(in.Close(), out.Close())
		l.transport.CloseIdleConnections()
	}()
	return l
}

// Close ends the session, and returns why the link broke if it had.
func (l *Link) Close() error {
	l.cancel()
	<-l.closed
	return l.err
}

// First is how the link's first request went, after any redirects that were followed.
func (l *Link) First() Outcome {
	if first := l.first.Load(); first != nil {
		return *first
	}
	return Outcome{}
}

// RoundTrip sees every request, whether a redirect or the server's own events named its URL.
func (l *Link) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("Referer") // the URL may hold a key
	home := l.target.URL
	if l.target.Local {
		r.URL.Scheme, r.URL.Host, r.Host = home.Scheme, home.Host, home.Host
	} else if origin(r.URL) == origin(home) {
		for name, values := range l.target.Header {
			if r.Header[name] == nil {
				r.Header[name] = values
			}
		}
	}
	reply, err := l.transport.RoundTrip(r)
	outcome := &Outcome{Err: err}
	if err == nil {
		outcome.Status, outcome.Location = reply.StatusCode, reply.Header.Get("Location")
	}
	if r.Response == nil {
		l.first.CompareAndSwap(nil, outcome)
	} else if first := l.first.Load(); first.Status == r.Response.StatusCode {
		l.first.CompareAndSwap(first, outcome)
	}
	return reply, err
}

func origin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// follows allows the redirects that keep a request as it is.
func (l *Link) follows(r *http.Request, via []*http.Request) error {
	if l.target.Local || r.Method != via[0].Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}
