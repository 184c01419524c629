package spawner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// probeFor is how long a process that is already up has to say that it is modern too.
const probeFor = 500 * time.Millisecond

func (s *Spawner) gateFolder() string { return filepath.Join(s.Dir, "gate") }

// gate proves that a release starts, shakes hands and lists its tools, with a /data that is thrown away.
func (s *Spawner) gate(ctx context.Context, j *job.Job) error {
	if j.Unchanged {
		j.Handshake = j.Base.Handshake
		return nil
	}
	if err := requireEnv(j.Deployment); err != nil {
		return err
	}
	server, err := s.servers.Get(ctx, j.Server, math.MaxUint64)
	if err != nil {
		return err
	}
	pointer := &deployment.Pointer{Deployment: j.ID, Release: *j.Release, Settings: j.Settings}
	data := filepath.Join(s.gateFolder(), fmt.Sprint(j.ID, "-", j.Attempt))
	p, err := s.launch(ctx, launch{
		server: &server.Value, pointer: pointer, data: data, log: bus.BuildLog(j.Server, j.ID),
		heard: func(*process, mcp.Message) {},
	})
	if err != nil {
		return errors.Join(err, os.RemoveAll(data))
	}
	defer s.discard(p, data)

	var catalog mcp.Catalog
	err = p.shakeHands(ctx, func(ctx context.Context) (err error) {
		catalog, err = examine(ctx, p, &j.Deployment)
		return err
	})
	if err != nil {
		_ = p.output.Close() // so that the log is whole by the time that the failure shows
		return &deployment.Failure{Cause: "the server did not start: " + err.Error(), Next: advice(err.Error(), j.Name)}
	}
	j.Handshake.Tools = len(gjson.GetBytes(catalog.Lists[mcp.ListTools], "tools").Array())
	j.Handshake.Catalog, err = j.Put(ctx, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(catalog)
	})
	if err == nil {
		s.directories.keepFor(j.Server, j.ID)
	}
	return errors.Join(err, p.output.Close())
}

// examine finds the eras that a process speaks, and its catalog. It tries initialize first, since
// that harms no server, while some legacy ones exit or hang on server/discover.
func examine(ctx context.Context, p *process, d *deployment.Deployment) (catalog mcp.Catalog, err error) {
	d.Handshake = deployment.Handshake{}
	d.Handshake.Legacy, err = p.peer.Initialize(ctx)
	if _, refused := errors.AsType[*mcp.Error](err); refused {
		if d.Handshake.Modern, _ = p.peer.Discover(ctx); d.Handshake.Modern != "" {
			err = nil
		}
	}
	if err == nil {
		catalog, err = p.peer.Catalog(ctx)
	}
	if err == nil && d.Handshake.Modern == "" {
		p.muted.Store(true) // a legacy server's complaints about the probe would only puzzle its user
		probing, cancel := context.WithTimeout(ctx, probeFor)
		defer cancel()
		d.Handshake.Modern, _ = p.peer.Discover(probing)
	}
	return catalog, err
}

func (s *Spawner) discard(p *process, data string) {
	p.muted.Store(true)
	p.Kill()
	s.tasks.Go(func() {
		<-p.gone
		if err := os.RemoveAll(data); err != nil {
			s.Log.Warn("the gate's data was left behind", "error", err)
		}
	})
}

func requireEnv(d deployment.Deployment) error {
	missing := slices.DeleteFunc(slices.Clone(d.Release.RequiredEnv), func(name string) bool { return d.Settings.Env[name] != "" })
	if len(missing) == 0 {
		return nil
	}
	return &deployment.Failure{
		Cause: "slipway.toml requires " + strings.Join(missing, ", ") + ", which the server does not have",
		Next:  "deploy again with --env " + strings.Join(missing, "=… --env ") + "=…",
	}
}

func advice(cause, name string) string {
	if isReadOnlyError(cause) {
		return readOnlyAdvice
	}
	return "see slipway logs " + name + " --build; give variables with --env, and arguments after --"
}
