package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	// How long a message waits for a slipway that has answered before, and for one that never has.
	restartWait = time.Minute
	firstWait   = 2 * time.Second

	firstPause = 50 * time.Millisecond
	lastPause  = time.Second
)

// absence is an error that shows a message was not acted on, and that may pass.
type absence struct{ error }

func (a absence) Unwrap() error { return a.error }

var errSessionEnded = mcp.Errorf(mcp.CodeUnavailable, "the session has ended; connect again")

func newClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	// Following a redirect would send a call twice.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}
}

// ask posts a message and returns its response, if one is due. What comes before that goes to emit.
func (b *bridge) ask(ctx context.Context, m mcp.Message, emit func(string)) (mcp.Message, error) {
	reply, err := b.send(ctx, http.MethodPost, m, http.Header{})
	if err != nil {
		return mcp.Message{}, err
	}
	defer reply.Body.Close()
	return b.receive(reply, m, emit)
}

// send returns the reply to a message that was accepted. It waits out a restart, and renews a session that has ended.
func (b *bridge) send(ctx context.Context, method string, m mcp.Message, extra http.Header) (*http.Response, error) {
	deadline := time.Now().Add(b.patience())
	renewed := false
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		b.session.renewing.RLock() // a new session is not ready until its handshake has ended
		header := b.header(m, extra)
		b.session.renewing.RUnlock()
		reply, err := b.try(ctx, method, m.Raw, header)
		_, absent := errors.AsType[absence](err)
		switch {
		case errors.Is(err, errSessionEnded) && !renewed:
			renewed = true
			if err := b.renew(ctx, header.Get(sessionHeader)); err != nil {
				return nil, mcp.Errorf(mcp.CodeUnavailable, "the session has ended, and no new one began: %v", err)
			}
		case !absent || !time.Now().Before(deadline) || !wait.For(ctx, pause):
			return reply, err
		}
	}
}

// patience is how long a message waits for an endpoint that is absent.
func (b *bridge) patience() time.Duration {
	switch reached := b.reached.Load(); {
	case b.Server == nil && reached:
		return restartWait
	case b.Server == nil:
		return firstWait
	case reached:
		return serverWait
	}
	return 0
}

// try makes one request. Any status but success is an error.
func (b *bridge) try(ctx context.Context, method, body string, header http.Header) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	to := b.URL
	if method == http.MethodPost {
		to = b.endpoint
	}
	request, err := http.NewRequestWithContext(ctx, method, to, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if b.Token != "" {
		header.Set("Authorization", "Bearer "+b.Token)
	}
	if body != "" {
		header.Set("Content-Type", "application/json")
	}
	header.Set("Accept", "application/json, text/event-stream")
	if method == http.MethodGet {
		header.Set("Accept", "text/event-stream")
	}
	reply, err := b.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok && b.Server != nil {
		err = failed.Err // without the URL, which may hold a key
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		if b.Server != nil {
			return nil, absence{fmt.Errorf("cannot reach the server: %w", err)}
		}
		return nil, absence{fmt.Errorf("cannot reach slipway; start it, or check SLIPWAY_URL: %w", err)}
	}
	switch {
	case err != nil && connected.Load():
		return nil, b.interrupted(err)
	case err != nil:
		return nil, err
	case reply.StatusCode >= http.StatusMultipleChoices:
		defer reply.Body.Close()
		return nil, b.refusal(reply)
	}
	b.reached.Store(true)
	return reply, nil
}

func (b *bridge) refusal(reply *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // a part is no JSON-RPC error, which is handled below
	m, _ := mcp.Parse(string(body))
	refused, ok := errors.AsType[*mcp.Error](m.Err())
	switch {
	case b.Server != nil:
		return b.Server.refusal(reply, string(body), refused)
	case !ok && reply.StatusCode >= http.StatusInternalServerError: // a proxy, which may have passed the call on
		return b.interrupted(errors.New(reply.Status))
	case !ok:
		return fmt.Errorf("%s answered %s, not as slipway would; check SLIPWAY_URL", b.URL, reply.Status)
	case reply.StatusCode == http.StatusServiceUnavailable && refused.Code == mcp.CodeUnavailable:
		return absence{refused}
	case reply.StatusCode == http.StatusNotFound && refused.Code == mcp.CodeInvalidRequest:
		return errSessionEnded
	}
	return refused
}

// receive reads a reply up to the response to a message.
func (b *bridge) receive(reply *http.Response, m mcp.Message, emit func(string)) (response mcp.Message, err error) {
	take := func(data string) bool {
		got, err := mcp.Parse(data)
		switch {
		case isBatch(m) && strings.HasPrefix(data, "["):
			response.Raw = strings.NewReplacer("\n", "", "\r", "").Replace(data)
		case err == nil && got.Method == "" && !isBatch(m) && (b.Server == nil || m.IsRequest()):
			response = got
			if b.Server != nil && got.ID != m.ID { // an error may come with no id
				response = mcp.Trusted(mcp.Set(got.Raw, "id", m.ID))
			}
		case err == nil:
			emit(got.Raw)
		}
		return response.Raw == ""
	}
	var tooLong bool
	if isStream(reply) {
		err = readEvents(reply.Body, func(e event) bool {
			tooLong = e.tooLong
			return !tooLong && e.name != "endpoint" && take(e.data) // which only HTTP+SSE would send
		})
	} else {
		var body []byte
		body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply))
		tooLong = len(body) == maxReply
		take(mcp.Text(body))
	}
	switch {
	case response.Raw != "" || !m.IsRequest():
		return response, nil
	case tooLong:
		return response, mcp.Errorf(mcp.CodeInternal, "the answer is over the limit of %d MiB", mcp.MaxMessage>>20)
	case err == nil || errors.Is(err, io.EOF):
		err = errors.New("the reply held no MCP response")
	}
	return response, b.interrupted(err)
}

func (b *bridge) interrupted(cause error) error {
	name := "slipway"
	if b.Server != nil {
		name = "the server"
	}
	return mcp.Errorf(mcp.CodeInterrupted, "lost the connection to %s; the call may have run: %v", name, cause)
}
