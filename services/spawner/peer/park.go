package peer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const parkFor = 5 * time.Minute

var errAbandoned = errors.New("the client did not come back with its answer")

// parked is a legacy process's call whose modern client has been sent away for input.
type parked struct {
	call     *call
	question mcp.Message
	target   string // the tool, prompt or resource
	expiry   *time.Timer
	release  func()
}

// callLegacy lets a modern client call a legacy process. When the process asks the client something,
// its call is parked, and the client gets input_required with a handle that resumes the call once.
func (p *Peer) callLegacy(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) (response mcp.Message, err error) {
	var c *call
	if m.Param("requestState").Exists() {
		c, err = p.resume(client, m)
	} else {
		c, err = p.begin(ctx, client, mcp.LegacyRequest(m))
	}
	if err == nil {
		response, err = p.await(ctx, c, emit)
	}
	switch {
	case err != nil:
		return response, err
	case response.IsRequest():
		return p.park(c, target(m), response), nil
	}
	return mcp.ModernResponse(response, m.Method), nil
}

func target(m mcp.Message) string { return m.Method + " " + m.Param("name").Str + m.Param("uri").Str }

// park puts a call aside, and returns the response that passes its question on.
func (p *Peer) park(c *call, target string, question mcp.Message) mcp.Message {
	state := rand.Text()
	release := p.cfg.Hold()
	p.mu.Lock()
	defer p.mu.Unlock()
	c.parked = true
	expiry := time.AfterFunc(parkFor, func() {
		if p.unpark(state, c.client, target) != nil {
			p.cancel(c, errAbandoned)
		}
	})
	p.parked[state] = &parked{call: c, question: question, target: target, release: release, expiry: expiry}
	request := `{"method":` + mcp.JSON(question.Method) + `,"params":` + cmp.Or(question.Params, "{}") + `}`
	result := `{"resultType":"input_required","inputRequests":{"input":` + request + `},"requestState":"` + state + `"}`
	return mcp.Trusted(mcp.Response(c.id, result))
}

func (p *Peer) unpark(state string, client mcp.Client, target string) *parked {
	p.mu.Lock()
	found := p.parked[state]
	if found == nil || found.call.client.Connection != client.Connection || found.target != target {
		p.mu.Unlock()
		return nil
	}
	delete(p.parked, state)
	p.mu.Unlock()
	found.expiry.Stop()
	found.release()
	return found
}

func (p *Peer) resume(client mcp.Client, m mcp.Message) (*call, error) {
	found := p.unpark(m.Param("requestState").Str, client, target(m))
	if found == nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the requestState is unknown, used or expired; make the call again without it")
	}
	p.mu.Lock()
	found.call.parked = false
	found.call.progress = m.Param("_meta.progressToken").Raw
	answer := m.Param("inputResponses.input")
	if !answer.IsObject() { // the client is asked again
		found.call.push(found.question)
	}
	p.mu.Unlock()
	if answer.IsObject() {
		p.Answer(client, mcp.Trusted(mcp.Response(found.question.ID, answer.Raw)))
	}
	return found.call, nil
}

// Awaits reports whether a request resumes a call that is parked here.
func (p *Peer) Awaits(m mcp.Message) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.parked) > 0 && p.parked[m.Param("requestState").Str] != nil
}
