// Package peer is the only MCP client of one server process. It shakes hands, lets many clients of
// either era share the process, and sees that nothing meant for one of them reaches another.
package peer

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// How a call ends when the process does.
var (
	ErrNotSent = errors.New("the server had ended before the call")
	ErrEnded   = errors.New("the server ended during the call")
)

// Config connects a Peer to its process and its instance. No function in it may block.
type Config struct {
	Stdin      io.Writer
	Stdout     io.Reader
	MaxMessage int
	// Shared says that the clients are different members.
	Shared bool
	// Log takes what the process says to nobody.
	Log func(format string, args ...any)
	// Heard takes the notifications that belong to no call.
	Heard func(mcp.Message)
	// Hold keeps the process awake until release, for a call that waits for its client to come back.
	Hold func() (release func())
}

// Peer is safe for concurrent use once it has shaken hands.
type Peer struct {
	cfg   Config
	stdio *stdio
	ended chan struct{}
	// replying bounds the replies of the peer's own that wait for the process to read them.
	replying chan struct{}

	modern   bool
	greeting string // the result of initialize or server/discover

	mu        sync.Mutex
	count     uint64
	calls     map[string]*call // by the id that the process knows
	questions map[string]*question
	parked    map[string]*parked

	tuning        sync.Mutex // guards the rest
	level         string
	subscriptions []string
	listen        *call
}

// New reads the process's output until that ends.
func New(cfg Config) *Peer {
	p := &Peer{
		cfg: cfg, stdio: newStdio(cfg.Stdin, cfg.Stdout, cfg.MaxMessage),
		ended: make(chan struct{}), replying: make(chan struct{}, 64),
		calls: map[string]*call{}, questions: map[string]*question{}, parked: map[string]*parked{},
	}
	go p.read()
	return p
}

// Ended is closed when the process's output is.
func (p *Peer) Ended() <-chan struct{} { return p.ended }

// read never waits for a client, so a slow one stalls nobody else.
func (p *Peer) read() {
	defer close(p.ended)
	for {
		line, oversize, err := p.stdio.receive()
		switch {
		case err != nil:
			return
		case oversize > 0:
			p.reject(line, mcp.Errorf(mcp.CodeInternal, "the server sent a message of %s, and the limit is %s",
				humanize.IBytes(uint64(oversize)), humanize.IBytes(uint64(p.cfg.MaxMessage))))
		case line != "":
			p.dispatch(line)
		}
	}
}

func (p *Peer) dispatch(line string) {
	m, err := mcp.Parse(line)
	switch {
	case err != nil && intendedID(line) != "":
		p.reject(line, mcp.Errorf(mcp.CodeInternal, "the server's answer is broken: %v", err))
	case err != nil:
		p.cfg.Log("%s", line)
	case m.IsRequest():
		p.asked(m)
	case m.Method != "":
		p.notified(m)
	case m.ID == "" || m.ID == "null": // an error that names no call
		p.cfg.Log("%s", line)
	default:
		p.answered(m)
	}
}

// reject fails the one call that a line was meant to answer.
func (p *Peer) reject(line string, err error) {
	p.cfg.Log("slipway: %v", err)
	p.answered(mcp.Trusted(mcp.Failure(intendedID(line), err)))
}

// answered passes a response to its call, unless that has been cancelled.
func (p *Peer) answered(m mcp.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.calls[m.ID]; c != nil {
		delete(p.calls, m.ID)
		c.push(m)
	}
}

// post sends a message of the peer's own without waiting for the process to read it.
func (p *Peer) post(message string) {
	select {
	case p.replying <- struct{}{}:
		go func() {
			_ = p.stdio.send(context.Background(), message) // it fails only when the process has ended
			<-p.replying
		}()
	default:
	}
}

func (p *Peer) offers(capability string) bool {
	value := gjson.Get(p.greeting, "capabilities."+capability)
	return value.IsObject() || value.Bool()
}
