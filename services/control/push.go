package control

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// The pause before a push is tried again doubles from firstRetry to lastRetry.
const firstRetry, lastRetry = 5 * time.Second, time.Hour

// stirred is the servers whose record, deployments or head have changed since they were last followed.
type stirred struct {
	ids sync.Map
	any chan struct{} // holds a token if there may be some
}

// stir takes the key of a server, or of something that is kept by server.
func (c *Control) stir(key string) {
	id, _, _ := strings.Cut(key, ".")
	c.stirred.ids.Store(id, nil)
	select {
	case c.stirred.any <- struct{}{}:
	default:
	}
}

func (c *Control) takeStirred() (servers []*store.Entry[deployment.Server]) {
	for id := range c.stirred.ids.Range {
		c.stirred.ids.Delete(id)
		if e := c.servers.Peek(id.(string)); e != nil {
			servers = append(servers, e)
		}
	}
	return servers
}

func (c *Control) keepFollowing(ctx context.Context) {
	for ticks := time.Tick(firstRetry); ; {
		var servers []*store.Entry[deployment.Server]
		select {
		case <-ctx.Done():
			return
		case <-c.stirred.any:
			servers = c.takeStirred()
		case <-ticks:
			servers = c.servers.All()
		}
		if err := c.follow(ctx, servers, time.Now()); err != nil && ctx.Err() == nil {
			c.cfg.Log.Warn("will look at the pushes again", "error", err)
		}
	}
}

// follow brings each server up to its newest deployment and its head. It reads only the mirrors: a
// decision on a stale server loses its compare-and-set, and any later write stirs it again.
func (c *Control) follow(ctx context.Context, servers []*store.Entry[deployment.Server], now time.Time) (err error) {
	for _, e := range servers {
		if newest := c.deployments.Peek(deploymentKey(e.Key, e.Value.Newest)); newest != nil {
			err = errors.Join(err, ignore(c.followServer(ctx, *e, newest.Value, now), store.ErrConflict))
		}
	}
	return err
}

func (c *Control) followServer(ctx context.Context, current store.Entry[deployment.Server], newest deployment.Deployment, now time.Time) (err error) {
	server := current.Value
	news := learn(&server, newest)
	written := func(err error) error {
		was, is := current.Value.Origin, server.Origin
		if err == nil && (was.FullName != "" && is.FullName != was.FullName || was.Ref != "" && is.Ref != was.Ref) {
			c.note("repository changed", server)
		}
		return err
	}
	if e := c.heads.Peek(server.ID); e != nil && follows(server, e.Value) && !resolves(newest) {
		head := e.Value
		moved, stale := head.SHA != "" && head.SHA != server.Resolved.Commit.SHA, head.Asked.Before(server.Resolved.At)
		if !stale {
			news = rename(&server, head.Origin.FullName) || news || server.Origin.Ref != head.Origin.Ref
			server.Origin.Ref = head.Origin.Ref
		}
		switch {
		case moved && stale: // if it stayed, a force-push back to its commit would change no record
			err = c.store.Heads.DeleteAt(ctx, e.Key, e.Revision)
		case head.Held != "" || server.Paused:
		case moved:
			return written(c.push(ctx, server, current.Revision, head, 0))
		case head.SHA == newest.Commit.SHA && retryDue(newest, now):
			return written(c.push(ctx, server, current.Revision, head, newest.Retries+1))
		}
	}
	if news && err == nil {
		_, err = c.store.Servers.Swap(ctx, server.ID, server, current.Revision)
		return written(err)
	}
	return err
}

// retryDue reports whether a push that failed, for a reason that may have passed, is to be tried again.
func retryDue(d deployment.Deployment, now time.Time) bool {
	pause := min(firstRetry<<min(d.Retries, 10), lastRetry)
	return d.Trigger == deployment.ByPush && d.Error != nil && d.Error.Passing && now.Sub(ended(d)) >= pause
}

// push opens the deployment of a head. The server notes its commit in the same write, so it is opened once.
func (c *Control) push(ctx context.Context, server deployment.Server, revision uint64, head deployment.Head, retries int) error {
	d := draft(server, deployment.ByPush)
	d.Origin, d.Commit.SHA, d.Retries = head.Origin, head.SHA, retries
	server.Resolved = deployment.Resolution{At: head.Asked, Commit: d.Commit}
	d, err := c.open(ctx, &server, revision, d)
	if err == nil {
		c.cfg.Record("push", d)
	}
	return err
}

// follows reports whether a head is that of the ref which a server follows now. One that names no
// ref follows the default branch, whichever that is.
func follows(server deployment.Server, head deployment.Head) bool {
	return server.Follows() != deployment.Off && head.Origin.ID == server.Origin.ID &&
		(head.Origin.Ref == server.Origin.Ref || server.Source.Ref == "" || server.Source.Ref == "HEAD")
}

// rename follows a repository to its new name, since anyone may take the old one.
func rename(server *deployment.Server, fullName string) bool {
	owner, repo, ok := strings.Cut(fullName, "/")
	if !ok || fullName == server.Origin.FullName {
		return false
	}
	server.Origin.FullName, server.Source.Owner, server.Source.Repo = fullName, owner, repo
	return true
}

// dropHeads deletes the heads that nobody keeps current any more.
func (c *Control) dropHeads(ctx context.Context) error {
	heads := c.heads.All()
	if err := c.servers.Sync(ctx); err != nil {
		return err
	}
	var err error
	for _, e := range heads {
		if server := c.known(e.Key); server.Follows() == deployment.Off {
			err = errors.Join(err, ignore(c.store.Heads.DeleteAt(ctx, e.Key, e.Revision), store.ErrConflict))
		}
	}
	return err
}
