package spawner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// probeFor is how long a process that is already up has to say that it is modern too.
const probeFor = 500 * time.Millisecond

// attempt is one start of a release by the gate, with a /data that is thrown away.
type attempt struct {
	extra     string // arguments
	handshake deployment.Handshake
	catalog   mcp.Catalog

	err     error
	said    string
	missing []string // the variables that it failed for want of
	final   bool     // other arguments would not help
	// unauthorized says that a remote server refused the credentials.
	unauthorized bool
}

// settles reports whether there is no point in another attempt.
func (a *attempt) settles() bool { return a.err == nil || a.final }

// attempt starts a process, examines it and discards it. The error is slipway's, and not the server's.
func (s *Spawner) attempt(ctx context.Context, server *deployment.Server, d deployment.Deployment, extra string, find *search) (attempt, error) {
	pointer := &deployment.Pointer{Deployment: d.ID, Release: *d.Release, Settings: d.Settings}
	pointer.Handshake.Start.Extra = extra
	data := filepath.Join(s.gateFolder(), deployment.NewID())
	p, err := s.launch(ctx, launch{
		server: server, pointer: pointer, data: data, log: bus.BuildLog(d.Server, d.ID),
		heard: func(*process, mcp.Message) {}, transcript: &transcript{},
	})
	if err != nil {
		return attempt{}, errors.Join(err, os.RemoveAll(data))
	}
	defer s.discard(p, data)
	if extra != "" {
		p.output.Printf("slipway: starting it with %s", extra)
	}

	a := attempt{extra: extra}
	var modern string // the version, if a legacy server knows that era too
	find.greet, find.transport = greetInEitherEra, d.Release.Transport
	a.handshake, a.err = p.shakeHands(ctx, find, func(ctx context.Context) (err error) {
		a.final = true
		a.catalog, err = p.peer.Catalog(ctx)
		if err == nil && !p.peer.Modern() {
			p.muted.Store(true) // a legacy server's complaints about the probe would only puzzle its user
			probing, cancel := context.WithTimeout(ctx, probeFor)
			defer cancel()
			modern, _ = p.peer.Discover(probing)
		}
		return err
	})
	a.handshake.Start.Extra = extra
	if modern != "" {
		a.handshake.Modern = modern
	}
	if a.err == nil {
		s.directories.keepFor(d.Server, d.ID)
	} else if ctx.Err() == nil {
		a.diagnose(p, d.Settings)
	}
	return a, p.output.Close() // so that the log is whole by the time that the outcome shows
}

// diagnose reads a process that has failed and gone.
func (a *attempt) diagnose(p *process, settings deployment.Settings) {
	a.said = p.said()
	a.unauthorized = p.remote != nil && p.remote.unauthorized
	complaints := a.said
	if p.refusal != nil {
		complaints += "\n" + p.output.Mask(p.refusal.Error())
	}
	if p.remote == nil && !p.silent && !p.Exit().OutOfMemory {
		a.missing = missingVariables(complaints, settings.Gives)
	}
	a.final = a.final || len(a.missing) > 0 || p.refusal != nil || p.Exit().OutOfMemory || isReadOnlyError(a.said)
}

// greetInEitherEra tries initialize first, since that harms no server, while some legacy ones exit or
// hang on server/discover.
func greetInEitherEra(ctx context.Context, p *peer.Peer) (shaken deployment.Handshake, err error) {
	shaken.Legacy, err = p.Initialize(ctx)
	if _, refused := errors.AsType[*mcp.Error](err); refused {
		if shaken.Modern, _ = p.Discover(ctx); shaken.Modern != "" {
			err = nil
		}
	}
	return shaken, err
}

func (s *Spawner) discard(p *process, data string) {
	p.muted.Store(true)
	p.Kill()
	if p.remote != nil {
		<-p.gone // it may allow one session at a time
	}
	s.tasks.Go(func() {
		<-p.gone
		if err := os.RemoveAll(data); err != nil {
			s.Log.Warn("the gate's data was left behind", "error", err)
		}
	})
}
