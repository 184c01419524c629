package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const allowedMethods = "GET, POST, DELETE"

// Why a call was ended from outside.
var (
	errStopped  = mcp.Errorf(mcp.CodeInterrupted, "slipway is stopping; the call may have run")
	errEnded    = mcp.Errorf(mcp.CodeInterrupted, "the session was ended; the call may have run")
	errReplaced = errors.New("the session opened another stream")
)

// call is one HTTP request, and what is known so far about who sent it.
type call struct {
	*Gateway
	request  *http.Request
	reply    reply
	token    *access.Identity
	endpoint endpoint
	client   mcp.Client
	session  session     // of a legacy client
	id       string      // of the request, once it is read
	charged  int         // bytes on its member's account
	tool     string      // that it calls, if any
	relayed  atomic.Bool // the relay has that call, and so records it

	// From open on. A disconnect ends ctx at once for a modern client, but not for a legacy one.
	ctx    context.Context
	cancel context.CancelCauseFunc
	kind   kind
}

// serve takes every request. A tool call goes on through dispatch, post, legacy or modern, and forward.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	c := &call{Gateway: g, request: r}
	c.reply.start(w, r, &g.patience)
	defer c.reply.close()
	began := time.Now()
	err := c.dispatch()
	c.recordRefusal(began, err)
	if err != nil {
		c.reply.finish(statusOf(err), mcp.Failure(c.id, err))
	}
}

// dispatch replies to the request, or returns the error to reply with.
func (c *call) dispatch() error {
	r := c.request
	if err := c.checkOrigin(c.reply.w.Header(), r); err != nil {
		return err
	}
	if r.Method == http.MethodOptions { // a browser's preflight carries no token
		c.reply.finish(http.StatusNoContent, "")
		return nil
	}
	if err := c.admit(); err != nil {
		return err
	}
	hasSession := r.Header.Get(sessionHeader) != "" && r.Header.Get(versionHeader) != mcp.Modern
	switch {
	case r.Method == http.MethodPost:
		return c.post()
	case r.Method == http.MethodGet && hasSession:
		return c.get()
	case r.Method == http.MethodDelete && hasSession:
		return c.delete()
	}
	return refuse(http.StatusMethodNotAllowed, mcp.CodeInvalidRequest, "send MCP messages with POST; GET and DELETE need a session from initialize")
}

func (c *call) post() error {
	defer c.ledger.refund(c)
	body, err := c.readBody()
	if err != nil {
		return err
	}
	body = strings.TrimLeft(strings.TrimPrefix(body, "\ufeff"), " \t\r\n")
	if strings.HasPrefix(body, "[") {
		return c.batch(body)
	}
	m, err := parse(body)
	if m.IsRequest() {
		c.id = m.ID
	}
	c.expect(m)
	if err != nil {
		return err
	}
	if isModern(c.request.Header, m) {
		return c.modern(m)
	}
	return c.legacy(m)
}

func parse(text string) (mcp.Message, error) {
	m, err := mcp.Parse(text)
	if err != nil {
		return m, err
	}
	return m, m.Unambiguous()
}

// open counts the call against its member's limits and runs work, during which it can be ended from outside.
func (c *call) open(kind kind, work func() error) error {
	parent := c.request.Context()
	detached := kind != listening && !c.client.Modern // in the legacy era a disconnect does not cancel
	if detached {
		parent = context.WithoutCancel(parent)
	}
	c.kind = kind
	c.ctx, c.cancel = context.WithCancelCause(parent)
	defer c.cancel(nil)
	if detached {
		stop := context.AfterFunc(c.request.Context(), c.linger)
		defer stop()
	}
	if err := c.ledger.add(c); err != nil {
		return err
	}
	defer c.ledger.remove(c)
	release := c.guard.Hold(c.token, store.RoleMember, func(refusal error) {
		c.cancel(mcp.Errorf(mcp.CodeInterrupted, "the call may have run, but %v", refusal))
	})
	defer release()
	return work()
}

// linger gives a call whose legacy client has gone some time to finish.
func (c *call) linger() {
	if wait.For(c.ctx, c.patience.detached) {
		c.cancel(nil)
	}
}

// forward relays a request to one server, and passes on what the server says before its response.
func (c *call) forward(s *server, m mcp.Message) (string, error) {
	if c.client.Modern && m.Method == mcp.CallTool {
		if err := c.checkArguments(s, m); err != nil {
			return "", err
		}
	}
	c.relayed.Store(true)
	response, err := c.relay.Send(c.ctx, &c.token.Token, s, c.client, m, func(message string) error {
		c.reply.event(message) // a failed write is a disconnect, and the era says what that means
		return nil
	})
	if err != nil && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	return response, err
}

// tell passes a notification or a response to each server, since it names none. A server that it does
// not concern ignores it, and one that cannot be reached has no call left for it to concern.
func (c *call) tell(m mcp.Message) {
	servers, _ := c.endpoint.servers()
	var wg sync.WaitGroup
	for _, s := range servers {
		wg.Go(func() {
			if _, err := c.relay.Send(c.ctx, &c.token.Token, s, c.client, m, ignore); err != nil {
				c.platform.Log.Debug("dropped a client's message", "server", s.Value.Name, "error", err)
			}
		})
	}
	wg.Wait()
}

// compose makes a request on the client's behalf, in its era, under an id that none of its own has.
func (c *call) compose(method, params string) mcp.Message {
	request := mcp.Request(mcp.JSON(rand.Text()), method, params)
	if c.client.Modern {
		request = mcp.ModernRequest(request, c.client)
	}
	return mcp.Trusted(request)
}

func ignore(string) error { return nil }
