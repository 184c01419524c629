package spawner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// Where a server finds things.
const (
	appPath    = "/app"
	dataPath   = "/data"
	systemPath = "/usr/local/bin:/usr/bin:/bin"
)

// launch is what the gate and an instance each say about a process that they want.
type launch struct {
	server  *deployment.Server
	pointer *deployment.Pointer
	data    string
	log     bus.Log
	heard   func(*process, mcp.Message)
	hold    func(*process) (release func())
	// own has the ids of the secrets that are member's. The gate has neither.
	member string
	own    map[string]string
	// transcript, if any, is given its output.
	transcript *transcript
}

// launch starts a release's process. It has not shaken hands yet.
func (s *Spawner) launch(ctx context.Context, l launch) (*process, error) {
	secrets, err := s.secrets(ctx, l)
	if err != nil {
		return nil, err
	}
	if l.pointer.Release.URL != "" {
		return s.relayTo(l, secrets)
	}
	p := s.newProcess(l, secrets)
	if err := s.givePort(p, secrets); err != nil {
		return nil, err
	}
	dir, err := s.directories.open(ctx, l.server, l.pointer, l.data)
	if err != nil {
		return nil, err
	}
	files, removeFiles, err := s.placeFiles(l, secrets)
	if err != nil {
		dir.release()
		return nil, err
	}
	release := func() { dir.release(); removeFiles() }
	spec, err := s.spec(ctx, l, dir, secrets)
	if err == nil {
		spec.Mounts = append(spec.Mounts, files...)
		err = s.prepareData(ctx, l.data, dir, l.pointer.Release.Writable)
	}
	if err == nil {
		p.dataSize = sizeOf(os.DirFS(l.data))
		err = s.run(p, spec, l.data, release)
	}
	if err != nil {
		release()
		return nil, err
	}
	return p, nil
}

// givePort sets PORT for a server that is declared to speak HTTP, and for any that does on the host's network.
func (s *Spawner) givePort(p *process, env map[string]string) (err error) {
	declared := overHTTP(p.pointer.Release.Transport)
	if !s.Sandbox.Isolated() && (declared || overHTTP(p.pointer.Handshake.Start.Transport)) {
		p.port, err = freePort()
		env["PORT"] = strconv.Itoa(p.port)
	} else if declared && env["PORT"] == "" {
		env["PORT"] = strconv.Itoa(sandboxPort)
	}
	return err
}

// spec is everything that a server can see.
func (s *Spawner) spec(ctx context.Context, l launch, dir *directory, secrets map[string]string) (sandbox.Spec, error) {
	release := l.pointer.Release
	if release.Runtime.Platform != s.Machine {
		return sandbox.Spec{}, fmt.Errorf("the release was built for %s, and this machine is %s; deploy it again",
			release.Runtime.Platform, s.Machine)
	}
	policy, err := s.policy(l.server)
	if err != nil {
		return sandbox.Spec{}, err
	}
	program, err := s.Toolchain.Runtime(ctx, release.Runtime.Name, release.Runtime.Version)
	if err != nil {
		return sandbox.Spec{}, err
	}
	args := slices.Concat(release.Command, release.Args, strings.Fields(l.pointer.Handshake.Start.Extra))
	if len(l.pointer.Settings.Args) > 0 {
		args = slices.Concat(release.Command, l.pointer.Settings.Args)
	}
	if args[0] == release.Runtime.Name {
		args[0] = program.Path
	}
	folders := []string{systemPath}
	if program.Path != "" {
		folders = []string{filepath.Dir(program.Path), systemPath}
	}
	search := strings.Join(slices.Concat(release.Path, folders), string(os.PathListSeparator))
	own := []string{"PATH=" + search, "HOME=" + dataPath, "LANG=C.UTF-8", "XDG_CACHE_HOME=/tmp/cache"}

	mounts := append(dir.mounts(), sandbox.Mount{Source: l.data, Target: dataPath, Writable: true})
	for _, shown := range program.Dirs {
		mounts = append(mounts, sandbox.Mount{Source: shown, Target: shown})
	}
	return sandbox.Spec{
		Args: args, Dir: path.Join(appPath, release.Dir), Env: environment(append(own, release.Env...), secrets),
		Mounts: mounts, Limits: s.Limits.Process, Network: policy,
	}, nil
}

func (s *Spawner) newProcess(l launch, secrets map[string]string) *process {
	p := &process{
		server: l.server.Name, pointer: l.pointer, limits: s.Limits, output: s.Bus.WriteLog(l.log), transcript: l.transcript,
		stopping: make(chan struct{}), gone: make(chan struct{}), thawed: make(chan struct{}, 1),
	}
	p.output.Mask = masker(secrets)
	p.stop = sync.OnceFunc(func() { close(p.stopping) })
	p.peering = peer.Config{
		MaxMessage: int(s.Limits.Message), Shared: l.pointer.Settings.Shared,
		Log:   func(format string, args ...any) { _, _ = fmt.Fprintf(p, format+"\n", args...) },
		Heard: func(m mcp.Message) { l.heard(p, m) },
		Hold:  func() func() { return l.hold(p) },
	}
	return p
}

// run starts a process's sandbox on new pipes. Unless that fails, release is called once it has ended.
func (s *Spawner) run(p *process, spec sandbox.Spec, data string, release func()) error {
	var stdout, stderr *os.File
	var errs [3]error
	spec.Stdin, p.stdin, errs[0] = os.Pipe()
	stdout, spec.Stdout, errs[1] = os.Pipe()
	stderr, spec.Stderr, errs[2] = os.Pipe()
	err := errors.Join(errs[:]...)
	if err == nil {
		p.sandbox, err = s.Sandbox.Start(spec)
	}
	_ = errors.Join(spec.Stdin.Close(), spec.Stdout.Close(), spec.Stderr.Close())
	if err != nil {
		_ = errors.Join(p.stdin.Close(), stdout.Close(), stderr.Close())
		return err
	}
	pipes := p.peering
	pipes.Stdin, pipes.Stdout = p.stdin, stdout
	p.program = p.sandbox
	p.stdio = peer.New(pipes)
	p.peer = p.stdio
	s.sandboxed.Store(p, data)
	s.tasks.Go(func() {
		defer s.sandboxed.Delete(p)
		p.supervise(stdout, stderr, release)
	})
	return nil
}
