package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	// placeWait outlasts a spawner's restart, and the lease of one that died.
	placeWait = 2 * store.NodeTTL
	// askFor is short, since the spawner that is asked may be paused.
	askFor     = time.Second
	retryEvery = 100 * time.Millisecond
)

// ErrForbidden means that the token may not call that server.
var ErrForbidden = errors.New("this token may not call that server")

// Client is the calling end of the relay.
type Client struct {
	platform  job.Platform
	table     *table
	teams     *teams
	instances *store.Mirror[deployment.Instance]
	unwatch   func()
	calls     atomic.Uint64
	catalogs  sync.Map // server id to *catalog
}

// NewClient returns a client, to be closed.
func NewClient(p job.Platform) (*Client, error) {
	table, err := newTable(p.Bus.Conn)
	var teams *teams
	if err == nil {
		teams, err = watchTeams(p.Store)
	}
	if err != nil {
		table.close(0)
		return nil, err
	}
	c := &Client{platform: p, table: table, teams: teams, instances: p.Store.Instances.Mirror(nil)}
	if c.unwatch, err = watch(c.instances); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the calls under way.
func (c *Client) Close() {
	c.table.close(0)
	c.teams.stop()
	c.unwatch()
}

func (c *Client) deliver(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], client mcp.Client, m mcp.Message, emit func(string) error) (string, error) {
	instance := server.Value.InstanceOf(token.Member)
	request := Call{Client: client, Revision: server.Revision, Message: m}
	response, err := c.exchange(ctx, instance, request, emit)
	if errors.Is(err, errNotAccepted) {
		if !m.IsRequest() || mcp.Remembered(m) { // neither is a reason to start anything
			err = nil
		} else {
			response, err = c.place(ctx, instance, request, emit)
		}
	}
	if err == nil && response == "" && m.IsRequest() && mcp.Remembered(m) {
		response, err = c.recall(ctx, &server.Value, client, m)
	}
	return withoutHidden(&server.Value, m, response), err
}

// Admit says why a token cannot call a server now, if it cannot.
func Admit(token *store.Token, server *deployment.Server) error {
	if !access.May(token, access.Call, server.Team, server.ID) {
		return ErrForbidden
	}
	return server.Unavailable()
}

// place sends a request that was not accepted again, once a spawner has been asked to hold its instance.
func (c *Client) place(ctx context.Context, instance string, request Call, emit func(string) error) (string, error) {
	for deadline := time.Now().Add(placeWait); time.Now().Before(deadline); {
		asking, cancel := context.WithTimeout(ctx, askFor)
		reply, err := c.platform.Bus.Conn.RequestWithContext(asking, bus.PlaceSubject, []byte(instance))
		if err == nil {
			_, _ = c.instances.Get(asking, instance, math.MaxUint64) // or the mirror hears of its holder soon
		}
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

func (c *Client) exchange(ctx context.Context, instance string, request Call, emit func(string) error) (string, error) {
	address := instance
	if record := c.instances.Peek(instance); record != nil {
		address = record.Value.Address()
	}
	s := c.table.add(ctx, c.table.inbox+strconv.FormatUint(c.calls.Add(1), 10), bus.CallSubject(address))
	if s == nil {
		return "", errStopping
	}
	finished := false
	defer func() { c.table.remove(s, finished) }()

	if err := s.send(kindChunk, request.head(), request.Message.Raw); broke(err) {
		return "", errNotAccepted // no spawner has all of the request
	} else if err != nil {
		return "", err
	}
	for {
		message, final, err := s.receive()
		switch {
		case broke(err):
			return "", mcp.Errorf(mcp.CodeInterrupted, "lost contact with the server's spawner (%v); the call may have run", err)
		case err != nil || final:
			finished = final
			return message, err
		}
		if err := emit(message); err != nil {
			return "", err
		}
	}
}

func broke(err error) bool {
	return errors.Is(err, errClosed) || errors.Is(err, errSilent) || errors.Is(err, errLost) || errors.Is(err, errStopping)
}

// Request makes one call as a client with no capabilities. A JSON-RPC error comes as an *mcp.Error.
func (c *Client) Request(ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], method string, params json.RawMessage) (json.RawMessage, error) {
	client := mcp.Client{Connection: rand.Text(), Modern: true}
	m, err := mcp.Parse(mcp.Request("1", method, string(params)))
	if err == nil {
		err = m.Unambiguous()
	}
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
