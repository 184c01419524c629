package peer

import (
	"crypto/rand"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const maxQuestions = 256

// question is a request from the process (for sampling, elicitation or roots) that a client has yet
// to answer. The client knows it by a random id.
type question struct {
	connection string
	call       *call  // during which a legacy process asked
	original   string // the id that such a process gave it
	settle     func(response mcp.Message)
}

func newQuestionID() string { return `"slipway-` + rand.Text() + `"` }

// asked routes a request from a legacy process, which names no call that it belongs to.
func (p *Peer) asked(m mcp.Message) {
	switch {
	case m.Method == "ping":
		p.post(mcp.Response(m.ID, "{}"))
	case p.forward(m):
	case m.Method == "roots/list":
		p.post(mcp.Response(m.ID, `{"roots":[]}`))
	default:
		p.post(mcp.Failure(m.ID, mcp.Errorf(mcp.CodeInvalidRequest,
			"no client can be asked %s: that needs calls in flight from exactly one client, which supports it", m.Method)))
	}
}

func (p *Peer) forward(m mcp.Message) bool {
	if m.Method == "roots/list" && p.cfg.Shared { // the process would keep one member's paths for all
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.owner(func(c *call) bool { return c.client.Can(m.Method) && (!c.client.Modern || mcp.TakesInput(c.method)) })
	id := newQuestionID()
	if c == nil || len(p.questions) >= maxQuestions || !c.offer(mcp.Trusted(m.WithID(id))) {
		return false
	}
	p.questions[id] = &question{
		connection: c.client.Connection, call: c, original: m.ID,
		settle: func(response mcp.Message) { p.post(response.WithID(m.ID)) },
	}
	return true
}

// withdrawn tells a client that the process no longer wants its answer.
func (p *Peer) withdrawn(m mcp.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, q := range p.questions {
		if q.call != nil && q.original == m.Param("requestId").Raw {
			delete(p.questions, id)
			if !q.call.client.Modern {
				q.call.offer(mcp.Trusted(mcp.Set(m.Raw, "params.requestId", id)))
			}
		}
	}
}

// Answer passes on a client's response, if this process asked that client for it.
func (p *Peer) Answer(client mcp.Client, response mcp.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if q := p.questions[response.ID]; q != nil && q.connection == client.Connection {
		delete(p.questions, response.ID)
		q.settle(response)
	}
}
