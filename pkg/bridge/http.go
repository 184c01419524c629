package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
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
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// ask posts a message and returns its response, if one is due. What comes before that goes to emit.
func (b *bridge) ask(ctx context.Context, m mcp.Message, emit func(string)) (mcp.Message, error) {
	reply, err := b.send(ctx, http.MethodPost, m, http.Header{})
	if err != nil {
		return mcp.Message{}, err
	}
	defer reply.Body.Close()
	return receive(reply, m, emit)
}

// send returns the reply to a message that was accepted. It waits out a restart, and renews a session that has ended.
func (b *bridge) send(ctx context.Context, method string, m mcp.Message, extra http.Header) (*http.Response, error) {
	deadline := time.Now().Add(firstWait)
	if b.reached.Load() {
		deadline = time.Now().Add(restartWait)
	}
	for wait, renewed := firstPause, false; ; wait = min(2*wait, lastPause) {
		header := b.header(m, extra)
		reply, err := b.try(ctx, method, m.Raw, header)
		_, absent := errors.AsType[absence](err)
		switch {
		case errors.Is(err, errSessionEnded) && !renewed:
			err = b.renew(ctx, header.Get(sessionHeader))
			if renewed = true; err != nil {
				return nil, mcp.Errorf(mcp.CodeUnavailable, "the session has ended, and no new one began: %v", err)
			}
		case !absent || time.Now().After(deadline) || !pause(ctx, wait):
			return reply, err
		}
	}
}

// try makes one request. Any status but success is an error.
func (b *bridge) try(ctx context.Context, method, body string, header http.Header) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, b.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+b.Token)
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	reply, err := b.http.Do(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, absence{fmt.Errorf("cannot reach slipway; start it, or check SLIPWAY_URL: %w", err)}
	}
	switch {
	case err != nil && connected.Load():
		return nil, interrupted(err)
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
	case !ok && reply.StatusCode >= http.StatusInternalServerError: // a proxy, which may have passed the call on
		return interrupted(errors.New(reply.Status))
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
func receive(reply *http.Response, m mcp.Message, emit func(string)) (response mcp.Message, err error) {
	take := func(data string) bool {
		got, err := mcp.Parse(data)
		switch {
		case isBatch(m) && strings.HasPrefix(data, "["):
			response.Raw = strings.NewReplacer("\n", "", "\r", "").Replace(data)
		case err == nil && got.Method == "" && !isBatch(m):
			response = got
		case err == nil:
			emit(got.Raw)
		}
		return response.Raw == ""
	}
	if strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		err = readEvents(reply.Body, take)
	} else {
		var body []byte
		body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply))
		take(mcp.Text(body))
	}
	if response.Raw == "" && m.IsRequest() {
		return response, interrupted(errors.Join(errors.New("the reply held no response"), err))
	}
	return response, nil
}

func interrupted(cause error) error {
	return mcp.Errorf(mcp.CodeInterrupted, "lost the connection to slipway; the call may have run: %v", cause)
}

func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
