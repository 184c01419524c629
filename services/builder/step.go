package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/node"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// fullEvery is how often a running step's workspace is looked at. A full tmpfs raises no event and kills nothing.
const fullEvery = 100 * time.Millisecond

// phase is the install or the build.
type phase struct {
	name    string
	steps   []deployment.Step
	began   time.Time
	timeout time.Duration
	online  bool
}

// stepFailure is a step's own failure, after which a fallback is worth trying. Reaching a limit is not one.
type stepFailure struct {
	cause, next string
	output      string // its end
}

func (f *stepFailure) Error() string { return f.Unwrap().Error() }

func (f *stepFailure) Unwrap() error {
	cause := f.cause
	if last := lastLines(f.output); last != "" {
		cause += ":\n" + last
	}
	return &deployment.Failure{Cause: cause, Next: f.next}
}

func (b *build) runPhase(ctx context.Context, ph phase) error {
	ctx, cancel := context.WithDeadlineCause(ctx, ph.began.Add(ph.timeout), &deployment.Failure{
		Cause: fmt.Sprintf("the %s timed out after %s", ph.name, ph.timeout),
		Next:  "make it shorter, or ask the operator to raise the " + ph.name + " timeout",
	})
	defer cancel()
	for _, step := range ph.steps {
		err := b.runWithFallbacks(ctx, ph, step)
		if _, own := errors.AsType[*stepFailure](err); own && step.Optional {
			b.job.Output.Printf("%s did not fully succeed; going on", step.Name)
		} else if failure, ok := errors.AsType[*deployment.Failure](err); ok && step.HeadStart && !b.workspace.Full() {
			b.job.Output.Printf("%s; the build does the rest", failure.Cause)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *build) runWithFallbacks(ctx context.Context, ph phase, step deployment.Step) error {
	err := b.runStep(ctx, ph, step)
	for _, fallback := range step.Fallbacks {
		failure, own := errors.AsType[*stepFailure](err)
		if !own {
			break
		}
		if !strings.Contains(failure.output, fallback.When) {
			continue
		}
		b.job.Output.Printf("%s; trying another way", failure.cause)
		if b.plan.Runtime == "node" {
			if err := b.workspace.remove(b.plan.Dependencies...); err != nil {
				return err
			}
		}
		err = b.runStep(ctx, ph, fallback)
	}
	return err
}

func (b *build) runStep(ctx context.Context, ph phase, step deployment.Step) error {
	if step.Rebuild {
		return b.runInstallScripts(ctx, ph, step)
	}
	if !step.Trusted {
		if err := b.dropCredentials(); err != nil {
			return err
		}
	}
	b.job.Output.Printf("$ %s", strings.ReplaceAll(step.Command(), deployment.RuntimePath, b.runtime.Path))
	b.tree = nil
	restore, err := b.adaptLockfile(step)
	if err != nil {
		return err
	}
	step.Env = slices.Concat(step.Env, b.nodeEnv(ph))
	if err := cmp.Or(b.execute(ctx, ph, step), restore()); err != nil {
		return err
	}
	if step.Lockfile != "" {
		if err := b.packages().Matches(step.Lockfile); err != nil {
			return &stepFailure{cause: err.Error(), next: "update the lockfile"}
		}
	}
	return nil
}

// packages reads the installed Node packages, once after each step.
func (b *build) packages() *node.Tree {
	if b.tree == nil {
		b.tree = node.NewTree(b.workspace.app.FS())
	}
	return b.tree
}

// execute runs one step in a sandbox of its own, and returns when nothing of it is left.
func (b *build) execute(ctx context.Context, ph phase, step deployment.Step) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	spec := b.spec(ph, step)
	spec.Stdout, spec.Stderr = w, w
	process, err := b.cfg.Host.Start(spec)
	_ = w.Close()
	if err != nil {
		return fmt.Errorf("%s could not start: %w", step.Name, err)
	}
	var end tail
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(&end, b.job.Output), r)
	}()
	err = b.watch(ctx, step, process)
	// With no sandbox, a process that left its group can hold the pipe open for ever.
	if !b.cfg.Host.Isolated() {
		_ = r.SetReadDeadline(time.Now().Add(time.Second))
	}
	<-copied
	b.cfg.Metrics.Denied.WithLabelValues(installPhase).Add(float64(len(process.Denied())))
	if err != nil {
		return err
	}
	return b.explain(ph, step, process, string(end))
}

// watch waits for a process, and kills it when time or the workspace runs out.
func (b *build) watch(ctx context.Context, step deployment.Step, process *sandbox.Process) error {
	defer func() {
		process.Kill()
		<-process.Done()
	}()
	ticker := time.NewTicker(fullEvery)
	defer ticker.Stop()
	for {
		select {
		case <-process.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			if b.workspace.Full() {
				return b.workspace.overQuota(step.Name)
			}
		}
	}
}

// explain turns the way in which a step ended into an error for the person who deployed.
func (b *build) explain(ph phase, step deployment.Step, process *sandbox.Process, output string) error {
	exit := process.Exit()
	switch {
	// A tool that meets a full disk often deletes what it wrote before it exits.
	case b.workspace.Full(), exit.Code != 0 && containsAny(output, "ENOSPC", "No space left on device"):
		return b.workspace.overQuota(step.Name)
	case exit.Code == 0:
		return nil
	case exit.OutOfMemory, containsAny(output, "heap out of memory", "MemoryError"):
		return &deployment.Failure{
			Cause: fmt.Sprintf("out of memory: %s needed more than %s beside its files (largest: %s)", step.Name, humanize.IBytes(uint64(b.cfg.Memory)), b.workspace.largest()),
			Next:  "make it use less, or ask the operator to raise the build memory",
		}
	case exit.OutOfCPU:
		return &deployment.Failure{
			Cause: fmt.Sprintf("%s used up its %s of processor time", step.Name, b.cfg.CPU),
			Next:  "make it shorter, or ask the operator to raise the limit",
		}
	}
	next := "fix it, or set " + ph.name + " in slipway.toml"
	if denied := process.Denied(); len(denied) > 0 && ph.online {
		next = "it was refused access to " + strings.Join(denied, ", ") + ", which needs an operator's egress rule"
	} else if !ph.online && containsAny(output, "EAI_AGAIN", "ENOTFOUND", "ENETUNREACH", "name resolution") {
		next = "a build has no network, so fetch what it needs as a dependency, or with install in slipway.toml"
	}
	return &stepFailure{fmt.Sprintf("%s exited with code %d", step.Name, exit.Code), next, output}
}
