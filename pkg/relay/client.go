package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	// placeWait outlasts a spawner's restart, and the lease of one that died.
	placeWait  = 2 * store.NodeTTL
	retryEvery = 100 * time.Millisecond
)

// ErrForbidden means that the token may not call that server.
var ErrForbidden = errors.New("this token may not call that server")

// Client is the calling end of the relay.
type Client struct {
	platform job.Platform
	inbox    string
	sub      *nats.Subscription
	table    *table
	calls    atomic.Uint64
	catalogs sync.Map // server id to *catalog
}

// NewClient returns a client, to be closed.
func NewClient(p job.Platform) (*Client, error) {
	c := &Client{platform: p, inbox: bus.ReplySubject(rand.Text()) + ".", table: newTable()}
	var err error
	if c.sub, err = subscribe(p.Bus.Conn, c.inbox+"*", c.deliver); err != nil {
		close(c.table.closed)
		return nil, err
	}
	return c, nil
}

// Close stops taking replies.
func (c *Client) Close() {
	_ = c.sub.Unsubscribe() // fails only if the connection has closed already
	close(c.table.closed)
}

func (c *Client) deliver(msg *nats.Msg) {
	f, ok := decode(msg.Data)
	if !ok { // NATS's notice that nobody was listening, sent to the subject that the frame named
		number, later := strings.CutPrefix(strings.TrimPrefix(msg.Subject, c.inbox), "later-")
		f.call, _ = strconv.ParseUint(number, 10, 64)
		if f.kind = kindRefuse; later {
			f.kind = kindClose
		}
	}
	if s := c.table.get(address{call: f.call}); s != nil {
		s.deliver(f)
	}
}

// Send delivers a client's message to its member's instance. It passes emit whatever comes before
// the response, and returns the response, which is empty if the message is not a request.
func (c *Client) Send(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], client mcp.Client, m mcp.Message, emit func(string) error) (string, error) {
	if err := Admit(token, &server.Value); err != nil {
		return "", err
	}
	instance := server.Value.InstanceOf(token.Member)
	request := mcp.JSON(Call{Client: client, Revision: server.Revision}) + "\n" + m.Raw
	response, err := c.exchange(ctx, instance, request, emit)
	if errors.Is(err, errNotAccepted) {
		if !m.IsRequest() || mcp.Remembered(m) { // neither is a reason to start anything
			err = nil
		} else {
			response, err = c.place(ctx, instance, request, emit)
		}
	}
	if err == nil && response == "" && mcp.Remembered(m) {
		return c.recall(ctx, &server.Value, client, m)
	}
	return response, err
}

// Admit says why a token cannot call a server now, if it cannot.
func Admit(token *store.Token, server *deployment.Server) error {
	if !access.MayCall(token, server) {
		return ErrForbidden
	}
	return server.Unavailable()
}

// place sends a request that was not accepted again, once a spawner has been asked to hold its instance.
func (c *Client) place(ctx context.Context, instance, request string, emit func(string) error) (string, error) {
	for deadline := time.Now().Add(placeWait); time.Now().Before(deadline); {
		asking, cancel := context.WithTimeout(ctx, 5*time.Second)
		reply, err := c.platform.Bus.Conn.RequestWithContext(asking, bus.PlaceSubject, []byte(instance))
		cancel()
		if err == nil && len(reply.Data) > 0 {
			return "", errors.New(string(reply.Data))
		}
		if response, err := c.exchange(ctx, instance, request, emit); !errors.Is(err, errNotAccepted) {
			return response, err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(retryEvery):
		}
	}
	return "", fmt.Errorf("%w within %v; check that one is running", errNotAccepted, placeWait)
}

func (c *Client) exchange(ctx context.Context, instance, request string, emit func(string) error) (string, error) {
	at := address{call: c.calls.Add(1)}
	number := strconv.FormatUint(at.call, 10)
	s := newStream(ctx, c.platform.Bus.Conn, at.call, bus.CallSubject(instance))
	s.firstReply, s.reply = c.inbox+number, c.inbox+"later-"+number
	c.table.add(at, s)

	var message string
	final, err := false, s.send(kindChunk, request)
	for err == nil {
		if message, final, err = s.receive(); err != nil || final {
			break
		}
		err = emit(message)
	}
	c.table.remove(at, s, final)
	if errors.Is(err, errClosed) || errors.Is(err, errSilent) || errors.Is(err, errLost) {
		return "", mcp.Errorf(mcp.CodeInterrupted, "lost contact with the server's spawner (%v); the call may have run", err)
	}
	return message, err
}

// Request makes one call as a client with no capabilities. A JSON-RPC error comes as an *mcp.Error.
func (c *Client) Request(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], method string, params json.RawMessage) (json.RawMessage, error) {
	client := mcp.Client{Connection: rand.Text(), Modern: true}
	m, err := mcp.Parse(mcp.Request("1", method, string(params)))
	if err != nil {
		return nil, err
	}
	m = mcp.Trusted(mcp.ModernRequest(m.Raw, client))
	raw, err := c.Send(ctx, token, server, client, m, func(string) error { return nil })
	if err != nil {
		return nil, err
	}
	response := mcp.Trusted(raw)
	return json.RawMessage(response.Result), response.Err()
}
