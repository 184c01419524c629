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

// keepFollowing looks at a server when it is stirred, and at all of them now and then, for the retries that fall due.
func (c *Control) keepFollowing(ctx context.Context) {
	ticks := time.Tick(firstRetry)
	for {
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

// followServer makes one write at most: a push if one is due, or else what the server has learnt.
func (c *Control) followServer(ctx context.Context, current store.Entry[deployment.Server], newest deployment.Deployment, now time.Time) error {
	server := current.Value
	news := learn(&server, newest)

	e := c.heads.Peek(server.ID)
	var due bool
	var retries int
	if e != nil && follows(server, e.Value) && !resolves(newest) {
		head := e.Value
		moved := head.SHA != "" && head.SHA != server.Resolved.Commit.SHA
		stale := head.Asked.Before(server.Resolved.At)
		if !stale && adoptOrigin(&server, head.Origin) {
			news = true
		}
		switch {
		case moved && stale: // if it stayed, a force-push back to its commit would change no record
			if err := c.store.Heads.DeleteAt(ctx, e.Key, e.Revision); err != nil {
				return err
			}
		case head.Held != "" || server.Paused:
		case moved:
			due = true
		case head.SHA == newest.Commit.SHA && retryDue(newest, now):
			due, retries = true, newest.Retries+1
		}
	}

	var err error
	switch {
	case due:
		err = c.push(ctx, server, current.Revision, e.Value, retries)
	case news:
		_, err = c.store.Servers.Swap(ctx, server.ID, server, current.Revision)
	default:
		return nil
	}
	if err == nil && repositoryChanged(current.Value.Origin, server.Origin) {
		c.note("repository changed", server)
	}
	return err
}

// adoptOrigin takes a repository's name and default branch from a head, and reports whether either is new.
func adoptOrigin(server *deployment.Server, origin deployment.Origin) bool {
	renamed := rename(server, origin.FullName)
	otherRef := server.Origin.Ref != origin.Ref
	server.Origin.Ref = origin.Ref
	return renamed || otherRef
}

// repositoryChanged does not count a name or a ref that was found for the first time.
func repositoryChanged(was, is deployment.Origin) bool {
	return was.FullName != "" && is.FullName != was.FullName || was.Ref != "" && is.Ref != was.Ref
}

// retryDue reports whether a push that failed, for a reason that may have passed, is to be tried again.
func retryDue(d deployment.Deployment, now time.Time) bool {
	pause := min(firstRetry<<min(d.Retries, 10), lastRetry)
	return d.Trigger == deployment.ByPush && d.Error != nil && d.Error.Passing && now.Sub(ended(d)) >= pause
}

// push opens the deployment of a head. The server notes its commit in the same write, so it is opened once.
func (c *Control) push(ctx context.Context, server deployment.Server, revision uint64, head deployment.Head, retries int) error {
	d := draft(server, deployment.ByPush)
	d.Origin, d.Commit.SHA = head.Origin, head.SHA
	d.Retries = retries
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
	server.Origin.FullName = fullName
	server.Source.Owner, server.Source.Repo = owner, repo
	return true
}
