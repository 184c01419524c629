package spawner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

func (s *Spawner) gateFolder() string { return filepath.Join(s.Dir, "gate") }

// workGate is one worker of the gate. It stops for a moment, which hands its job back, when it gets a release that only
// another spawner can run.
func (s *Spawner) workGate(ctx context.Context) error {
	for {
		working, stepBack := context.WithCancel(ctx)
		err := s.Work(working, deployment.Gate, 1, func(ctx context.Context, j *job.Job) error {
			if !j.Unchanged && !s.fits(ctx, j.Release.Runtime) && s.betterElsewhere(ctx, j.Release.Runtime) {
				stepBack()
				return context.Canceled
			}
			return s.gate(ctx, j)
		})
		stepBack()
		if err != nil || !wait.For(ctx, time.Second) {
			return err
		}
	}
}

// gate proves that a release starts, shakes hands and lists its tools, and records how.
func (s *Spawner) gate(ctx context.Context, j *job.Job) error {
	if j.Unchanged {
		j.Handshake = j.Base.Handshake
		return nil
	}
	unset := slices.DeleteFunc(slices.Clone(j.Release.RequiredEnv), j.Settings.Gives)
	if len(unset) > 0 {
		return wantOf(unset, j.Name, "its repository lists that as required")
	}
	server, err := s.servers.Get(ctx, j.Server, math.MaxUint64)
	if err != nil {
		return err
	}
	a, err := s.findStart(ctx, &server.Value, j.Deployment)
	if a.unauthorized && j.Base != nil && j.Base.Release.URL == j.Release.URL && len(j.Settings.Lacks(deployment.Variables{})) > 0 {
		j.Output.Printf("slipway: the remote server refuses placeholders, so what it said before is kept")
		j.Handshake = j.Base.Handshake
		return nil
	}
	if err != nil {
		return err
	}
	j.Handshake = a.handshake
	j.Handshake.Tools = len(gjson.GetBytes(a.catalog.Lists[mcp.ListTools], "tools").Array())
	j.Handshake.Catalog, err = storeCatalog(ctx, j, a.catalog)
	return err
}

// storeCatalog shares the live release's blob if nothing has changed, as after most pushes.
func storeCatalog(ctx context.Context, j *job.Job, catalog mcp.Catalog) (deployment.Blob, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(catalog); err != nil {
		return deployment.Blob{}, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(text.Bytes()))
	if j.Base != nil && j.Base.Handshake.Catalog.Digest == digest && j.Trigger != deployment.ByRedeploy {
		return j.Base.Handshake.Catalog, nil
	}
	return j.Put(ctx, func(w io.Writer) error {
		_, err := text.WriteTo(w)
		return err
	})
}

// findStart starts a release as the last one started, and then with other arguments. Those do not wait
// for a first attempt that has opened a port with no MCP on it, which goes on in case it is only slow.
func (s *Spawner) findStart(ctx context.Context, server *deployment.Server, d deployment.Deployment) (attempt, error) {
	var known deployment.Start
	if d.Base != nil {
		known = d.Base.Handshake.Start
	}
	if !mayAddArguments(d) {
		known.Extra = ""
	}
	racing, settle := context.WithCancel(ctx) // ends once an attempt has settled the matter
	defer settle()
	doubted, doubt := context.WithCancel(racing) // ends once the first has ended or stalled
	defer doubt()

	var first attempt
	var err error
	var running sync.WaitGroup
	said := make(chan string, 1)
	running.Go(func() {
		first, err = s.attempt(racing, server, d, known.Extra, &search{limit: s.Limits.Handshake, known: known, stalled: doubt})
		if err != nil || first.settles() {
			settle()
		}
		said <- first.said
		doubt()
	})
	var others []attempt
	<-doubted.Done()
	if mayAddArguments(d) && racing.Err() == nil {
		var usage string
		select {
		case usage = <-said:
		default:
		}
		others = s.retry(racing, server, d, otherArguments(known.Extra, usage))
	}
	if n := len(others); n > 0 && others[n-1].settles() {
		settle()
		running.Wait()
		return others[n-1], s.verdict(d, others[n-1], nil)
	}
	running.Wait()
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return first, err
	}
	return first, s.verdict(d, first, others)
}

// retry tries arguments in turn until some settle the matter. Together they get one handshake's time.
func (s *Spawner) retry(ctx context.Context, server *deployment.Server, d deployment.Deployment, extras []string) (made []attempt) {
	deadline := time.Now().Add(s.Limits.Handshake)
	for n, extra := range extras {
		limit := time.Until(deadline)
		if n < len(extras)-1 {
			limit /= 2
		}
		trying, stall := context.WithCancel(ctx)
		a, err := s.attempt(trying, server, d, extra, &search{limit: limit, stalled: stall})
		stall()
		if err != nil || ctx.Err() != nil {
			break
		}
		made = append(made, a)
		if a.settles() {
			break
		}
	}
	return made
}

// verdict is the failure of an attempt, if it failed, with the others that were made in vain.
func (s *Spawner) verdict(d deployment.Deployment, a attempt, others []attempt) error {
	if a.err == nil {
		return nil
	}
	cause := a.err.Error()
	if a.extra != "" {
		cause = "given " + a.extra + ", " + cause
	}
	if len(a.missing) > 0 {
		return wantOf(a.missing, d.Name, cause)
	}
	if d.Release.URL != "" {
		return &deployment.Failure{Cause: "cannot use the remote server: " + cause, Next: "check its URL and each --header, and deploy again"}
	}
	if len(others) > 0 {
		var tried []string
		for _, other := range others {
			tried = append(tried, cmp.Or(other.extra, "no arguments"))
		}
		cause += "\nNor did it start with: " + strings.Join(tried, ", ")
	}
	failure := &deployment.Failure{
		Cause: "the server did not start: " + cause,
		Next:  "see slipway logs " + d.Name + " --build; give variables with --env, and arguments after --",
	}
	if isReadOnlyError(cause) {
		failure.Next = readOnlyAdvice
	} else if !s.Sandbox.Isolated() && d.Release.Transport == "" {
		failure.Next += `. With --no-sandbox its ports cannot be seen: ` +
			`if it serves HTTP, set transport = "http" or "sse" in slipway.toml, and have it listen on PORT`
	}
	return failure
}
