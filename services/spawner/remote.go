package spawner

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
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
		URL: u, Header: header, Dial: s.policy().DialContext,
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
		switch {
		case errors.Is(outcome.Err, egress.ErrDenied):
			return contact{err: errors.New("its address is not a public one, and is " + egress.ErrDenied.Error() + "; an operator can allow it with slipway up --allow")}
		case c.err == nil || outcome.Status == 0 || outcome.Status == http.StatusUnauthorized:
			return c
		case first == nil:
			first = c.err
		}
	}
	return contact{err: first}
}

// policy is where a server may connect, and where a remote one may be.
func (s *Spawner) policy() egress.Policy { return egress.Policy{Public: true, Registries: s.allowed} }

// allowances turns Config.Allow into URLs.
func allowances(allow []string) (urls []string, err error) {
	for _, entry := range allow {
		if !strings.Contains(entry, "://") {
			entry = "tcp://" + entry
		}
		u, err := url.Parse(entry)
		if err != nil || u.Hostname() == "" || !validPort(u) {
			return nil, errors.New("--allow takes a URL or HOST:PORT, such as http://10.0.0.5:8080")
		}
		urls = append(urls, entry)
	}
	return urls, nil
}

func validPort(u *url.URL) bool {
	if u.Port() == "" {
		return u.Scheme == "http" || u.Scheme == "https"
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil && port > 0
}
