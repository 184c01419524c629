package spawner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// nodeID is kept beside the instances' data, because it is that data which ties them to a node.
func nodeID(file string) (string, error) {
	id, err := os.ReadFile(file)
	if len(id) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return strings.TrimSpace(string(id)), err
	}
	f, err := os.Create(file)
	if err != nil {
		return "", err
	}
	fresh := deployment.NewID()
	_, err = f.WriteString(fresh + "\n")
	return fresh, errors.Join(err, f.Sync(), f.Close())
}

// lease holds the instances that are this node's, takes on new ones, and says that the node lives.
func (s *Spawner) lease(ctx context.Context) error {
	if err := s.Store.Nodes.Put(ctx, s.node, time.Now()); err != nil {
		return err
	}
	records, err := s.Store.Instances.List(ctx, ">")
	if err != nil {
		return err
	}
	for _, record := range records {
		if record.Value.Node == s.node {
			if err := s.serve(ctx, record.Value); err != nil {
				s.Log.Warn("an instance was not taken up", "instance", record.Key, "error", err)
			}
		}
	}
	placing, err := s.relay.Place(func(key string) error { return s.claim(ctx, key) })
	if err != nil {
		return err
	}
	defer func() { _ = placing.Unsubscribe() }() // it fails only if the connection has closed
	for beats := time.Tick(store.NodeTTL / 3); ; {
		select {
		case <-ctx.Done():
			return nil
		case now := <-beats:
			if err := s.Store.Nodes.Put(ctx, s.node, now); err != nil && ctx.Err() == nil {
				s.Log.Warn("could not renew the node's lease", "error", err)
			}
		}
	}
}

// claim makes an instance this node's, unless it is another's.
func (s *Spawner) claim(ctx context.Context, key string) error {
	record, _, err := s.Store.Instances.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		server, member, _ := strings.Cut(key, ".")
		record = deployment.Instance{Server: server, Member: member, Node: s.node, Epoch: 1, State: deployment.Dormant, Since: time.Now()}
		_, err = s.Store.Instances.Swap(ctx, key, record, 0)
	}
	if err != nil {
		return relay.ErrRefused
	}
	if record.Node == s.node {
		return s.serve(ctx, record)
	}
	if _, _, err := s.Store.Nodes.Get(ctx, record.Node); errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("the server's data is on node %s, which is not running; start the spawner that has that data folder", record.Node)
	}
	return relay.ErrRefused
}

// serve takes the calls of an instance that this node holds.
func (s *Spawner) serve(ctx context.Context, record deployment.Instance) error {
	server, err := s.servers.Get(ctx, record.Server, 0)
	if err != nil {
		return err
	}
	own, err := s.readOwn(ctx, &server.Value, record.Key())
	if err != nil {
		return err
	}
	s.mu.Lock()
	if ctx.Err() != nil || s.instances[record.Server][record.Member] != nil {
		s.mu.Unlock()
		return nil
	}
	i := newInstance(s, server, record)
	i.own = own
	if i.calls, err = s.relay.Serve(record.Key(), i.handle); err == nil {
		if s.instances[record.Server] == nil {
			s.instances[record.Server] = map[string]*instance{}
		}
		s.instances[record.Server][record.Member] = i
	}
	s.mu.Unlock()
	if latest := s.servers.Peek(record.Server); err == nil && latest != nil {
		i.follow(latest)
		i.followOwn(s.variables.Peek(record.Key()))
	}
	return err
}

// letGo forgets an instance that was purged, or that another node has taken.
func (s *Spawner) letGo(i *instance) {
	i.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.instances[i.server], i.member); len(s.instances[i.server]) == 0 {
		delete(s.instances, i.server)
	}
}
