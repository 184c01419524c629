package spawner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

// serveTerm holds the instances that are this node's and takes on others, until ctx or the term ends.
// It returns once their processes have ended.
func (s *Spawner) serveTerm(ctx context.Context, t *term) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	placing, placeErr := s.relay.Place(func(key string) error { return s.place(ctx, t, key) })
	saving, saveErr := answer(s, bus.SaveSubject(s.node), func(key []byte) bus.Saved { return s.saveData(ctx, string(key)) })
	err := errors.Join(placeErr, saveErr)
	if err == nil {
		s.mu.Lock()
		s.term = t
		s.mu.Unlock()
		takenUp := false
		for ctx.Err() == nil {
			if !takenUp {
				takenUp = s.takeUp(ctx, t)
			}
			s.reapAll(ctx, t)
			wait.For(ctx, s.lease/8)
		}
	}

	s.mu.Lock()
	s.term = nil
	s.mu.Unlock()
	_ = errors.Join(placing.Unsubscribe(), saving.Unsubscribe()) // they fail only if the connection has closed
	var leaving sync.WaitGroup
	for _, i := range s.all() {
		leaving.Go(func() { s.letGo(i) })
	}
	leaving.Wait()
	return err
}

// takeUp serves what the store says is this node's, and reports whether nothing is left to try again.
func (s *Spawner) takeUp(ctx context.Context, t *term) bool {
	records, err := s.Store.Instances.List(ctx, ">")
	for _, record := range records {
		if record.Value.Node == s.node {
			if failed := s.serve(ctx, t, record.Value); !errors.Is(failed, store.ErrNotFound) {
				err = errors.Join(err, failed)
			}
		}
	}
	if err == nil {
		err = s.sweepData(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("will try again to take up the node's instances", "error", err)
	}
	return err == nil
}

// serve takes the calls of an instance that this node holds.
func (s *Spawner) serve(ctx context.Context, t *term, record deployment.Instance) error {
	server, err := s.servers.Get(ctx, record.Server, 0)
	if err != nil {
		return err
	}
	own, err := s.readOwn(ctx, &server.Value, record.Key())
	if err != nil {
		return err
	}
	s.mu.Lock()
	if s.term != t || s.instances[record.Server][record.Member] != nil {
		s.mu.Unlock()
		return nil
	}
	i := newInstance(s, t, server, record)
	i.own = own
	if i.calls, err = s.relay.Serve(record.Address(), i.handle); err == nil {
		if s.instances[record.Server] == nil {
			s.instances[record.Server] = map[string]*instance{}
		}
		s.instances[record.Server][record.Member] = i
	}
	s.mu.Unlock()
	// The mirrors may have heard of changes while there was no instance to tell.
	if latest := s.records.Peek(record.Key()); latest != nil {
		s.recordChanged(*latest)
	}
	if latest := s.servers.Peek(record.Server); err == nil && latest != nil {
		i.follow(latest)
		i.followOwn(s.variables.Peek(record.Key()))
	}
	return err
}

// held returns the instance of a key, if this node serves it.
func (s *Spawner) held(key string) *instance {
	server, member, _ := strings.Cut(key, ".")
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instances[server][member]
}

// recordChanged lets go of an instance that has been taken from this node.
func (s *Spawner) recordChanged(entry store.Entry[deployment.Instance]) {
	if i := s.held(entry.Key); i != nil && entry.Value.Epoch > i.epoch {
		s.tasks.Go(i.lose)
	}
}

// lose ends an instance that is no longer this node's.
func (i *instance) lose() {
	i.cancel()
	i.kill(func(folder string) bool { return folder == i.data })
	i.letGo(i)
	if err := i.sweep(context.WithoutCancel(i.ctx), i.key()); err != nil {
		i.Log.Warn("superseded data was left in place", "folder", i.data, "error", err)
	}
}

// letGo forgets an instance once its processes have ended and its record is written. Until then it cannot be served anew.
func (s *Spawner) letGo(i *instance) {
	i.close()
	i.tasks.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instances[i.server][i.member] != i {
		return
	}
	delete(s.instances[i.server], i.member)
	if len(s.instances[i.server]) == 0 {
		delete(s.instances, i.server)
	}
}

func (s *Spawner) all() (all []*instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, instances := range s.instances {
		all = slices.AppendSeq(all, maps.Values(instances))
	}
	return all
}

func (s *Spawner) currentTerm() *term {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term == nil || !s.term.holds() {
		return nil
	}
	return s.term
}
