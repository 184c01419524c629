package relay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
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

// sending is a message on its way, as the limits and the audit see it.
type sending struct {
	token   *store.Token
	team    store.Team
	server  *deployment.Server
	message mcp.Message
	began   time.Time
}

// Send delivers a client's message to its member's instance. It passes emit whatever comes before
// the response, and returns the response, which is empty if the message is not a request.
func (c *Client) Send(
	ctx context.Context, token *store.Token, server *store.Entry[deployment.Server], client mcp.Client, m mcp.Message, emit func(string) error,
) (string, error) {
	s := &sending{token: token, team: c.teams.get(server.Value.Team), server: &server.Value, message: m, began: time.Now()}
	if err := c.admit(s); err != nil {
		if callsTool(m) {
			c.record(s, audit.Refused, err.Error())
		}
		return "", err
	}
	response, err := c.deliver(ctx, s, Call{Client: client, Revision: server.Revision, Message: m}, emit)
	if callsTool(m) {
		outcome, reason := outcomeOf(ctx, response, err)
		c.record(s, outcome, reason)
	}
	return withoutHidden(s.server, m, response), err
}

// Admit says why a token cannot call a server now, if it cannot.
func Admit(token *store.Token, server *deployment.Server) error {
	if !access.May(token, access.Call, server.Team, server.ID) {
		return ErrForbidden
	}
	return server.Unavailable()
}

// admit says why a message is not sent on. What a client needs to connect, or to end a call, is not counted.
func (c *Client) admit(s *sending) error {
	m := s.message
	if err := Admit(s.token, s.server); err != nil {
		return err
	}
	if err := checkHidden(s.server, m); err != nil {
		return err
	}
	counted := m.IsRequest() && m.Method != mcp.Listen && !mcp.Remembered(m)
	if counted && !c.teams.allow(s.team, s.began) {
		return mcp.Errorf(mcp.CodeTooMany, "too many calls in a second, so try again shortly: %s", s.team.AtLimit(store.LimitCalls))
	}
	return nil
}

// deliver sends a message to whichever spawner holds its instance. If none does, only a request that the catalog
// cannot answer is a reason to find one.
func (c *Client) deliver(ctx context.Context, s *sending, call Call, emit func(string) error) (string, error) {
	m, instance := call.Message, s.server.InstanceOf(s.token.Member)
	response, err := c.exchange(ctx, instance, call, emit)
	unheld := errors.Is(err, errNotAccepted)
	switch {
	case m.IsRequest() && mcp.Remembered(m) && (unheld || err == nil && response == ""):
		return c.recall(ctx, s.server, call.Client, m)
	case unheld && m.IsRequest():
		return c.place(ctx, instance, call, emit)
	case unheld:
		return "", nil
	}
	return response, err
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
		if !wait.For(ctx, retryEvery) {
			return "", ctx.Err()
		}
	}
	return "", fmt.Errorf("%w within %v; check that one is running", errNotAccepted, placeWait)
}

// exchange makes one attempt at a call. It gives errNotAccepted only if no spawner can have acted on it.
func (c *Client) exchange(ctx context.Context, instance string, request Call, emit func(string) error) (string, error) {
	address := instance
	if record := c.instances.Peek(instance); record != nil {
		address = record.Value.Address()
	}
	subject := c.table.inbox + strconv.FormatUint(c.calls.Add(1), 10)
	s := c.table.add(ctx, subject, bus.CallSubject(address))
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

// broke reports whether the stream failed, as opposed to its caller leaving or a spawner refusing.
func broke(err error) bool {
	return errors.Is(err, errClosed) || errors.Is(err, errSilent) || errors.Is(err, errLost) || errors.Is(err, errStopping)
}
