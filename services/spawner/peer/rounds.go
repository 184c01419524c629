package peer

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

const maxRounds = 16

// callModern lets a legacy client call a modern process. What the process wants from the client is
// asked for by real requests, and the call is then made again with the answers.
func (p *Peer) callModern(ctx context.Context, client mcp.Client, m mcp.Message, emit func(string) error) (mcp.Message, error) {
	first := mcp.ModernRequest(m.Raw, client)
	raw := first
	for round := range maxRounds {
		response, err := p.exchange(ctx, client, mcp.Trusted(raw), emit)
		if round > 0 && errors.Is(err, ErrNotSent) {
			err = ErrEnded // an earlier round has run
		}
		if err != nil || !mcp.TakesInput(m.Method) || gjson.Get(response.Result, "resultType").Str != "input_required" {
			return response, err
		}
		answers, err := p.gather(ctx, client, gjson.Get(response.Result, "inputRequests"), emit)
		if err != nil {
			return mcp.Message{}, err
		}
		raw = mcp.Set(first, "params.inputResponses", answers)
		if state := gjson.Get(response.Result, "requestState"); state.Exists() {
			raw = mcp.Set(raw, "params.requestState", state.Raw)
		}
	}
	return mcp.Message{}, mcp.Errorf(mcp.CodeInternal, "the server still wanted input after %d rounds", maxRounds)
}

// gather asks the client for each input in turn, and returns the answers under the same keys.
func (p *Peer) gather(ctx context.Context, client mcp.Client, requests gjson.Result, emit func(string) error) (string, error) {
	var answers []string
	for key, request := range requests.ForEach {
		answer, err := p.ask(ctx, client, request.Get("method").Str, request.Get("params").Raw, emit)
		if err != nil {
			return "", err
		}
		answers = append(answers, mcp.JSON(key.Str)+":"+answer)
	}
	return "{" + strings.Join(answers, ",") + "}", nil
}

func (p *Peer) ask(ctx context.Context, client mcp.Client, method, params string, emit func(string) error) (string, error) {
	if !client.Can(method) {
		return "", mcp.Errorf(mcp.CodeInvalidRequest, "the server needs %.100s, which this client does not support", method)
	}
	id, answered := newQuestionID(), make(chan mcp.Message, 1)
	p.mu.Lock()
	p.questions[id] = &question{connection: client.Connection, settle: func(response mcp.Message) { answered <- response }}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.questions, id)
	}()
	if err := emit(mcp.Request(id, method, params)); err != nil {
		return "", err
	}
	select {
	case response := <-answered:
		return response.Result, response.Err()
	case <-p.ended:
		return "", ErrEnded
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
