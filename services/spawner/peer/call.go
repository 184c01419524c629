package peer

import (
	"context"
	"strconv"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// maxBacklog bounds the progress and logs that wait for one slow client. Later ones are dropped.
const maxBacklog = 8 << 20

// call is a request that the process has not answered. Its id is its progress token too.
type call struct {
	number   uint64
	id       string
	method   string
	client   mcp.Client
	progress string // the client's own token

	// Guarded by the peer's lock.
	parked  bool
	queue   []mcp.Message
	backlog int
	news    chan struct{}
}

func (c *call) push(m mcp.Message) {
	c.queue = append(c.queue, m)
	c.backlog += len(m.Raw)
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// offer is push, unless the client is too far behind.
func (c *call) offer(m mcp.Message) bool {
	room := c.backlog < maxBacklog
	if room {
		c.push(m)
	}
	return room
}

// Call passes a client's request to the process, and emit whatever comes before the response. All
// of it is in the client's era and under the client's ids. Ending ctx cancels the request.
func (p *Peer) Call(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) (string, error) {
	p.lowerLevel(ctx, client)
	converse := p.exchange
	switch {
	case p.modern && !client.Modern:
		converse = p.callModern
	case !p.modern && client.Modern:
		converse = p.callLegacy
	}
	response, err := converse(ctx, client, m, emit)
	return response.WithID(m.ID), err
}

// Notify passes on a client's notification.
func (p *Peer) Notify(m mcp.Message) { p.post(m.Raw) }

// exchange makes one request in the process's own era.
func (p *Peer) exchange(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) (mcp.Message, error) {
	c, err := p.begin(ctx, client, m)
	if err != nil {
		return mcp.Message{}, err
	}
	return p.await(ctx, c, emit)
}

// begin writes a request to the process, under an id of the peer's own.
func (p *Peer) begin(ctx context.Context, client mcp.Client, m mcp.Message) (*call, error) {
	c := &call{method: m.Method, client: client, progress: m.Param("_meta.progressToken").Raw, news: make(chan struct{}, 1)}
	p.mu.Lock()
	p.count++
	c.number = p.count
	c.id = strconv.FormatUint(c.number, 10)
	p.calls[c.id] = c
	p.mu.Unlock()

	raw := m.WithID(c.id)
	if c.progress != "" {
		raw = mcp.Set(raw, "params._meta.progressToken", c.id)
	}
	err := p.stdio.send(ctx, raw)
	if err != nil {
		p.forget(c)
	}
	return c, err
}

// await returns a call's response, or a request of the process's if its client is modern.
func (p *Peer) await(ctx context.Context, c *call, emit func(string) error) (mcp.Message, error) {
	for {
		m, err := p.next(ctx, c)
		switch {
		case err != nil:
		case m.Method == "":
			p.forget(c)
			return m, nil
		case m.IsRequest() && c.client.Modern:
			return m, nil
		default:
			err = emit(m.Raw)
		}
		if err != nil {
			p.cancel(c, err)
			return mcp.Message{}, err
		}
	}
}

// next waits for what the process says next about a call.
func (p *Peer) next(ctx context.Context, c *call) (mcp.Message, error) {
	for {
		if m, ok := p.pop(c); ok {
			return m, nil
		}
		select {
		case <-c.news:
		case <-p.ended:
			if m, ok := p.pop(c); ok { // it came just before the end
				return m, nil
			}
			return mcp.Message{}, ErrEnded
		case <-ctx.Done():
			return mcp.Message{}, context.Cause(ctx)
		}
	}
}

func (p *Peer) pop(c *call) (m mcp.Message, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(c.queue) == 0 {
		return m, false
	}
	m = c.queue[0]
	c.queue[0] = mcp.Message{} // or the queue's array would keep it alive
	c.queue = c.queue[1:]
	c.backlog -= len(m.Raw)
	return m, true
}

func (p *Peer) cancel(c *call, reason error) {
	if p.forget(c) && c.method != mcp.Initialize {
		p.post(mcp.Notification(mcp.Cancelled, `{"requestId":`+c.id+`,"reason":`+mcp.JSON(reason.Error())+`}`))
	}
}

// forget ends a call and the questions put to its client, and reports whether it was unanswered.
func (p *Peer) forget(c *call) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, q := range p.questions {
		if q.call == c {
			delete(p.questions, id)
			q.settle(mcp.Trusted(mcp.Failure(id, mcp.Errorf(mcp.CodeInternal, "the client's call has ended"))))
		}
	}
	_, unanswered := p.calls[c.id]
	delete(p.calls, c.id)
	return unanswered
}

// request makes a call of the peer's own and returns its result.
func (p *Peer) request(ctx context.Context, method, params string) (string, error) {
	response, err := p.exchange(ctx, mcp.Client{}, p.compose(method, params), func(string) error { return nil })
	if err != nil {
		return "", err
	}
	return response.Result, response.Err()
}

func (p *Peer) compose(method, params string) mcp.Message {
	raw := mcp.Request("0", method, params)
	if p.modern || method == mcp.Discover {
		raw = mcp.ModernRequest(raw, mcp.Client{Capabilities: []byte(capabilities)})
	}
	return mcp.Trusted(raw)
}
