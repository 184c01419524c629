package spawner

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
	"github.com/slipway-mcp/slipway/services/spawner/link"
	"github.com/slipway-mcp/slipway/services/spawner/peer"
)

// termAfter is how long a process has to leave by itself once its stdin is closed.
const termAfter = 2 * time.Second

// program is what a process runs: a sandbox, or the stand-in for a remote server.
type program interface {
	Done() <-chan struct{}
	Exit() sandbox.Exit
	Terminate()
	Kill()
	Freeze() error
	Thaw() error
	Denied() []string
}

// process is a running release. It owns its sandbox, its pipes, its link and its hold on a directory.
type process struct {
	program
	sandbox *sandbox.Process // one of these two is the program
	remote  *remote
	port    int // that it was told to listen on, if it shares the host's network

	peer    *peer.Peer // stdio, or that of link
	stdio   *peer.Peer
	link    atomic.Pointer[link.Link]
	peering peer.Config

	dataSize int64 // of its /data, when last measured

	transcript *transcript
	// How its handshake failed, unless by its exit.
	silent  bool
	refusal error

	server  string // its name
	pointer *deployment.Pointer
	limits  Limits
	output  *bus.LogWriter
	muted   atomic.Bool
	advised atomic.Bool
	frozen  atomic.Bool
	stdin   *os.File

	stopping chan struct{}
	stop     func()
	cause    atomic.Pointer[string] // why slipway killed it
	gone     chan struct{}          // closed when everything is released
	epitaph  string                 // how it ended; set before gone is closed

	announced atomic.Bool // it has said that its lists have changed
	lists     sync.Map    // the results that it has given for them since

	// Guarded by the instance's lock.
	calls  int
	used   time.Time
	thawed chan struct{}
}

// Write takes the process's stderr.
func (p *process) Write(b []byte) (int, error) {
	if p.muted.Load() {
		return len(b), nil
	}
	if p.transcript != nil {
		p.transcript.add(b)
	}
	defer p.advise(mcp.Text(b))
	return p.output.Write(b)
}

// supervise sees the process to its end, and releases what it held.
func (p *process) supervise(stdout, stderr *os.File, release func()) {
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(p, stderr) })
	select {
	case <-p.Done():
	case <-p.stdio.Ended():
		p.end()
	case <-p.stopping:
		p.end()
	}

	// With no sandbox, a child that left the process group may keep the pipes open.
	closePipes := func() { _ = errors.Join(p.stdin.Close(), stdout.Close(), stderr.Close()) }
	impatient := time.AfterFunc(time.Second, closePipes)
	copying.Wait()
	<-p.stdio.Ended()
	impatient.Stop()
	closePipes()
	p.bury(release)
}

// bury releases what is left once the program has ended.
func (p *process) bury(release func()) {
	if l := p.link.Load(); l != nil {
		_ = l.Close() // if it broke first, that is the cause already
	}
	p.epitaph = p.describeExit()
	release()
	close(p.gone)
	_ = p.output.Close() // a log is best effort
}

// end closes the process's stdin, then sends it SIGTERM, and at last kills it.
func (p *process) end() {
	_ = p.stdin.Close()
	_ = p.Thaw() // without cgroups it was never frozen
	grace := min(termAfter, p.limits.Stop/2)
	if p.link.Load() != nil { // stdin means nothing to it
		grace = 0
	}
	term := time.AfterFunc(grace, p.Terminate)
	kill := time.AfterFunc(p.limits.Stop, p.Kill)
	<-p.Done()
	term.Stop()
	kill.Stop()
}

// stopAfter has the process stop within a time. An earlier deadline stands.
func (p *process) stopAfter(limit time.Duration) {
	if limit == 0 {
		p.stop()
		return
	}
	go func() {
		select {
		case <-time.After(limit):
			p.stop()
		case <-p.stopping:
		case <-p.gone:
		}
	}()
}

// abort kills the process. The first cause is the one that its epitaph gives.
func (p *process) abort(cause string) {
	p.cause.CompareAndSwap(nil, &cause)
	p.Kill()
}

// suits is false when a legacy client may be asked things by a server of both eras that is being
// spoken to as modern. Such servers refuse to ask then.
func (p *process) suits(client mcp.Client) bool {
	if client.Modern || !p.peer.Modern() || p.pointer.Handshake.Legacy == "" {
		return true
	}
	return !client.Can("sampling") && !client.Can("elicitation") && !client.Can("roots")
}
