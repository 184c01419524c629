package spawner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// own is what an instance knows of its member's secrets.
type own struct {
	store.Entry[deployment.Variables]
	team string // the name, for the command that sets them
}

// readOwn asks the bucket, since the mirror may not have what was set a moment ago.
func (s *Spawner) readOwn(ctx context.Context, server *deployment.Server, key string) (o own, err error) {
	entry, err := s.variables.Get(ctx, key, math.MaxUint64)
	if err == nil {
		o.Entry = *entry
	} else if !errors.Is(err, store.ErrNotFound) {
		return o, err
	}
	team, _, err := s.Store.Teams.Get(ctx, server.Team)
	if errors.Is(err, store.ErrNotFound) {
		return o, nil
	}
	o.team = team.Name
	return o, err
}

// variablesChanged passes a member's secrets to their instance, if this node holds it.
func (s *Spawner) variablesChanged(entry store.Entry[deployment.Variables]) {
	if i := s.held(entry.Key); i != nil {
		i.followOwn(&entry)
	}
}

// followOwn replaces the process if it would see a difference.
func (i *instance) followOwn(entry *store.Entry[deployment.Variables]) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if entry == nil || entry.Revision <= i.own.Revision || i.ctx.Err() != nil {
		return
	}
	was := i.ownVariables()
	i.own.Entry = *entry
	if !maps.Equal(was, i.ownVariables()) {
		i.swap(i.Limits.Drain)
	}
	i.report()
}

func (i *instance) ownVariables() map[string]string {
	if i.want.Unavailable() != nil {
		return nil
	}
	return i.want.Live.Settings.Own(i.own.Value)
}

// lacking says which secrets the member has to set before a process is started for them, if any.
func (i *instance) lacking() error {
	names := i.want.Live.Settings.Lacks(i.own.Value)
	if len(names) == 0 {
		return nil
	}
	flags := " --mine"
	if i.own.team != "" && i.own.team != store.DefaultTeam {
		flags += " --team " + i.own.team
	}
	var commands []string
	for _, name := range names {
		commands = append(commands, "slipway secret set "+i.want.Name+" "+name+flags)
	}
	return fmt.Errorf("%s needs your own %s; run: %s", i.want.Name, strings.Join(names, ", "), strings.Join(commands, " && "))
}
