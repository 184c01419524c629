package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/openapi"
)

// bodyTimeout ends a body that trickles in, and so is never idle.
const bodyTimeout = 10 * time.Minute

// exchange is one request to the API, and its reply.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	conn   *http.ResponseController
	idle   time.Duration
	caller Caller
	begun  bool // the status has been sent

	request any // the body, once it is decoded
	// settle, if set, hears how the request ended before its client does.
	settle func(reply any, err error)
}

// handle authenticates a request, and gives whatever goes wrong the API's one shape.
func (c *Control) handle(serve func(context.Context, *exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, end := context.WithCancelCause(r.Context())
		cancel := func() { end(nil) }
		defer cancel()
		defer context.AfterFunc(c.running, cancel)()
		if r.Method == http.MethodGet {
			defer context.AfterFunc(c.reading, cancel)()
		}
		x := c.begin(w, r)
		who, err := c.guard.Authenticate(ctx, r.Header)
		if err == nil {
			defer c.guard.Hold(who, who.Role, end)()
			x.caller = Caller{Token: &who.Token, Team: r.PathValue("team")}
			err = c.audited(serve)(ctx, x)
		}
		if refusal, ended := errors.AsType[access.Refusal](context.Cause(ctx)); ended && err != nil {
			err = refusal
		}
		if err != nil {
			x.fail(c.explain(r, err))
		}
	}
}

// forAnyone is handle for a route that takes no token.
func (c *Control) forAnyone(serve func(context.Context, *exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := c.begin(w, r)
		var err error
		if r.Method == http.MethodPost { // the only such POSTs are those that sign in
			err = c.PaceSignIn(w, r)
		}
		if err == nil {
			err = serve(r.Context(), x)
		}
		if err != nil {
			x.fail(c.explain(r, err))
		}
	}
}

func (c *Control) begin(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{w: w, r: r, conn: http.NewResponseController(w), idle: c.cfg.IdleTimeout}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.ContentLength != 0 { // net/http reads on in a body that was refused
		_ = x.conn.SetReadDeadline(time.Now().Add(x.idle))
	}
	return x
}

func (c *Control) explain(r *http.Request, err error) *client.Error {
	if known, ok := errors.AsType[*client.Error](err); ok {
		return known
	}
	refusal, refused := errors.AsType[access.Refusal](err)
	switch {
	case refused:
		return client.Errorf(client.Unauthenticated, "%v", refusal)
	case c.reading.Err() != nil:
		return client.Errorf(client.Internal, "slipway is shutting down; try again once it is back")
	case r.Context().Err() == nil:
		c.cfg.Log.Error("a request failed", "route", r.Pattern, "error", err)
	}
	return client.Errorf(client.Internal, "%v", err)
}

func (x *exchange) fail(err *client.Error) {
	switch {
	case !x.begun:
		if err.Code == client.Unauthenticated {
			x.w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if x.r.ContentLength != 0 { // or net/http would wait for the rest of the body before answering
			x.w.Header().Set("Connection", "close")
		}
		x.w.Header().Set("Content-Type", openapi.JSON)
		x.w.WriteHeader(err.Code.Status())
	case x.w.Header().Get("Content-Type") != openapi.Events:
		panic(http.ErrAbortHandler) // the only way left to say that the reply is not whole
	}
	_ = x.encode(client.Event{Error: err}) // fails only if the client has left
}

func (x *exchange) server() string { return x.r.PathValue("server") }

func (x *exchange) name() string { return cmp.Or(x.server(), x.r.PathValue("name")) }

// body is the request's body. It gives up past a limit, or once the client has been idle too long.
func (x *exchange) body(limit int64) io.Reader {
	return &body{exchange: x, began: time.Now(), limit: limit, from: http.MaxBytesReader(x.w, x.r.Body, limit)}
}

type body struct {
	*exchange
	began time.Time
	limit int64
	from  io.Reader
}

func (b *body) Read(p []byte) (int, error) {
	if b.r.ContentLength > b.limit {
		return 0, tooLarge(b.limit)
	}
	if time.Since(b.began) > bodyTimeout {
		return 0, client.Errorf(client.Timeout, "the request took more than %v to arrive; send less, or over a faster link", bodyTimeout)
	}
	_ = b.conn.SetReadDeadline(time.Now().Add(b.idle))
	n, err := b.from.Read(p)
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		_ = b.conn.SetReadDeadline(time.Time{}) // or it would cancel a long call
	case over:
		err = tooLarge(b.limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = client.Errorf(client.Timeout, "nothing more of the request came for %v; send it again", b.idle)
	default:
		err = client.Errorf(client.Invalid, "the request was cut off (%v); send it again", err)
	}
	return n, err
}

func (x *exchange) decode(request any) error {
	text, err := io.ReadAll(x.body(client.MaxRequest))
	if err != nil {
		return err
	}
	if !utf8.Valid(text) { // the decoder would quietly change it
		return client.Errorf(client.Invalid, "the request is not UTF-8; send JSON in that encoding")
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(request)
	if err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return client.Errorf(client.Invalid, "cannot read the request: %.200v; send one JSON object", err)
	}
	x.request = request
	return nil
}

// Write sends part of the reply, unless the client stays idle too long.
func (x *exchange) Write(p []byte) (int, error) {
	x.begun = true
	_ = x.conn.SetWriteDeadline(time.Now().Add(x.idle))
	defer x.conn.SetWriteDeadline(time.Time{}) //nolint:errcheck // a stream may rest between events
	n, err := x.w.Write(p)
	if err == nil {
		err = ignore(x.conn.Flush(), http.ErrNotSupported)
	}
	return n, err
}

func (x *exchange) encode(value any) error {
	encoder := json.NewEncoder(x)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (x *exchange) reply(value any, err error) error {
	if x.settle != nil {
		x.settle(value, err)
	}
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", openapi.JSON)
	return x.encode(value)
}

func (x *exchange) emit(event client.Event) error {
	if !x.begun {
		x.w.Header().Set("Content-Type", openapi.Events)
		x.w.Header().Set("X-Accel-Buffering", "no")
	}
	return x.encode(event)
}
