package spawner

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/services/spawner/link"
)

// remote stands where a program would, for a server that runs elsewhere. Ending it ends the session.
type remote struct {
	target link.Target
	done   chan struct{}
	once   sync.Once

	unauthorized bool // it answered the handshake with 401
}

func (r *remote) Done() <-chan struct{} { return r.done }
func (r *remote) Exit() sandbox.Exit    { <-r.done; return sandbox.Exit{} }
func (r *remote) Terminate()            { r.Kill() }
func (r *remote) Kill()                 { r.once.Do(func() { close(r.done) }) }
func (r *remote) Freeze() error         { return errors.ErrUnsupported }
func (r *remote) Thaw() error           { return nil }
func (r *remote) Denied() []string      { return nil }

// relayTo makes the process of a remote server, whose variables are its headers.
func (s *Spawner) relayTo(l launch, secrets map[string]string) (*process, error) {
	address, headers := l.pointer.Release.Endpoint(secrets)
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("a remote server's URL must look like https://HOST/PATH") // not quoted, as it may hold a key
	}
	header := http.Header{}
	for name, value := range headers {
		header.Set(name, strings.TrimSpace(value))
	}
	p := s.newProcess(l, secrets)
	p.remote = &remote{done: make(chan struct{}), target: link.Target{
		URL: u, Header: header, Dial: egress.Policy{Fence: s.fences.of(l.server.ID)}.DialContext,
		Unauthorized: "give it the credentials that it wants by deploying it with --header 'Authorization: Bearer …'",
	}}
	p.program = p.remote
	s.tasks.Go(func() {
		select {
		case <-p.Done():
		case <-p.stopping:
			p.Kill()
		}
		p.bury(func() {})
	})
	return p, nil
}

// dialRemote tries Streamable HTTP and SSE on a remote server's URL.
func (p *process) dialRemote(ctx context.Context, s *search) (c contact) {
	transports := []string{deployment.HTTP, deployment.SSE}
	if overHTTP(s.transport) {
		transports = []string{s.transport}
	} else if s.known.Transport == deployment.SSE {
		transports = []string{deployment.SSE, deployment.HTTP}
	}
	var first error
	for _, transport := range transports {
		var outcome link.Outcome
		c, outcome = p.try(ctx, s, p.remote.target, deployment.Start{Transport: transport})
		p.remote.unauthorized = outcome.Status == http.StatusUnauthorized
		denial, denied := errors.AsType[egress.Denial](outcome.Err)
		switch {
		case denied:
			return contact{err: errors.New(denial.Error() + " (" + egress.Advice(p.server, denial.Destination) + ")")}
		case c.err == nil || outcome.Status == 0 || outcome.Status == http.StatusUnauthorized:
			return c
		case first == nil:
			first = c.err
		}
	}
	return contact{err: first}
}
