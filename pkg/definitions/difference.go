package definitions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/egress"
)

// Action is what applying a file does to a server.
type Action string

// The actions.
const (
	Add       Action = "add"
	Deploy    Action = "deploy"    // its source changes, and perhaps its settings
	Configure Action = "configure" // nothing is built
	Remove    Action = "remove"
	Unchanged Action = "unchanged"
	Unlisted  Action = "unlisted" // the file lacks it, and it stays
)

// Team is what a file is compared with.
type Team struct {
	Name    string
	Servers []Current
	// Secrets are the names of the team's own, which only an admin knows.
	Secrets      []string
	KnowsSecrets bool
}

// Options say what the caller has asked for, and may do.
type Options struct {
	Prune, Replace bool
	Operator       bool
	// Inspect returns the digest of a folder or an archive that the file names, and its absolute path.
	Inspect func(path string) (digest, absolute string, err error)
}

// Change is how one server differs, with the requests that end that. They are to be made in their order here.
type Change struct {
	Name        string       `json:"name"`
	Action      Action       `json:"action"`
	Differences []Difference `json:"differences"`
	Missing     []string     `json:"missing_secrets,omitempty"`  // named, but not set
	Kept        []string     `json:"unlisted_secrets,omitempty"` // set, but not named

	Egress    []string                `json:"-"`
	Configure *client.SettingsRequest `json:"-"`
	Deploy    *client.DeployRequest   `json:"-"`
	// Upload is the path, from the file's folder, of what Deploy needs uploaded.
	Upload string `json:"-"`
}

// Difference is a key's two values, in TOML. An empty one is the default.
type Difference struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Compare returns a change for each server of the file, then for the team's others. Its error has every
// reason why the file cannot be applied.
func (f File) Compare(team Team, o Options) (changes []Change, err error) {
	if f.Team != "" && f.Team != team.Name {
		return nil, f.refuse(fmt.Errorf("this file is for the team %.70q, not %s; give --team, or change this line", f.Team, team.Name), "team")
	}
	others := map[string]*Current{}
	for _, current := range team.Servers {
		others[current.Name] = &current
	}
	for _, want := range f.Servers {
		change, key, problem := compare(want, others[want.Name], team, o)
		if problem != nil {
			err = errors.Join(err, f.refuse(problem, "servers", want.Name, key))
		}
		changes = append(changes, change)
		delete(others, want.Name)
	}
	if o.Prune && len(others) > 0 && len(f.Servers) == 0 {
		return nil, fmt.Errorf("%s has no servers, so --prune would remove all of the team's; if you mean that, use slipway rm", f.name)
	}
	for _, current := range team.Servers {
		if others[current.Name] != nil {
			change := Change{Name: current.Name, Action: Unlisted, Differences: []Difference{}}
			if o.Prune {
				change.Action = Remove
			}
			changes = append(changes, change)
		}
	}
	if err != nil {
		return nil, err
	}
	return changes, nil
}

// compare returns with an error the key that it is about. A new server has no current.
func compare(want Server, current *Current, team Team, o Options) (c Change, key string, err error) {
	var have Server
	if current != nil {
		have = current.definition()
	}
	c = Change{Name: want.Name, Action: Unchanged, Upload: want.Source.Path, Missing: without(want.Secrets, have.Secrets)}
	if want.Source, err = align(want, have.Source, o); err != nil {
		return c, "source", err
	}
	want.Secrets = without(want.Secrets, c.Missing)
	if !o.Prune {
		c.Kept = without(have.Secrets, want.Secrets)
		want.Secrets = have.Secrets
	}
	c.Differences = differences(have, want, current == nil)
	settings := settingsBetween(have, want)
	// One request, so that new code never starts under the old rules, or with a secret that is pruned.
	deploy := &client.DeployRequest{Name: want.Name, Source: want.Source, Exact: true, Settings: settings, Egress: want.rules()}
	switch {
	case current == nil:
		c.Action, c.Deploy = Add, deploy
	case want.Source != have.Source:
		c.Action, c.Deploy = Deploy, deploy
		deploy.Replace = !want.Source.Same(have.Source)
		if deploy.Replace {
			have.Egress = nil // what an operator opened was for the old code
		}
	case !slices.Equal(have.Egress, want.Egress):
		c.Action, c.Egress, c.Configure = Configure, want.rules(), settings
	case settings != nil:
		c.Action, c.Configure = Configure, settings
	}
	key, err = permit(have, want, team, o)
	return c, key, err
}

// align respells a wanted source as the server has it wherever they mean the same, and refuses one that
// may not take its place.
func align(want Server, have deployment.Source, o Options) (s deployment.Source, err error) {
	s = want.Source
	switch {
	case s.Kind == deployment.Upload && s.Path == "":
		s.Path, s.Digest = have.Path, have.Digest
		if s != have {
			return s, fmt.Errorf(`"upload" keeps the code that was last uploaded to %s, with its dir and command, and there is no such code; name its folder, as in "./%[1]s"`, want.Name)
		}
	case s.Kind == deployment.Upload:
		var absolute string
		if s.Digest, absolute, err = o.Inspect(s.Path); err != nil {
			return s, err
		}
		if absolute == have.Path { // slipway deploy sent this very folder
			s.Path = have.Path
		}
	case s.Same(have):
		s.Owner, s.Repo, s.Package = have.Owner, have.Repo, have.Package
		if dir, split := strings.CutPrefix(s.Tree+"/", have.Ref+"/"); split && have.Ref != "" {
			s.Ref = have.Ref
			s.Dir = cmp.Or(s.Dir, strings.TrimSuffix(dir, "/"))
			s.Tree = ""
			s = Server{Source: s}.tidy().Source
		}
	}
	switch {
	case have.Kind == "" || s.Same(have):
	case (s.Kind == deployment.Remote) != (have.Kind == deployment.Remote):
		err = fmt.Errorf("%s comes from %s, and %s cannot replace it, since a remote server's variables are sent as headers; choose another name, or first run slipway rm %[1]s", want.Name, have, s)
	case !o.Replace:
		err = fmt.Errorf("%s comes from %s, and %s would inherit its secrets and data; add --replace if you mean that, or choose another name", want.Name, have, s)
	}
	return s, err
}

func differences(have, want Server, isNew bool) []Difference {
	found, before := []Difference{}, have.entries()
	if isNew {
		before[0].value = "" // the source
	}
	for i, after := range want.entries() {
		if before[i] != after {
			found = append(found, Difference{after.key, before[i].value, after.value})
		}
	}
	if from, to := have.Source.Digest, want.Source.Digest; from != to && to != "" {
		found = append(found, Difference{"files", text(fmt.Sprintf("%.12s", from)), text(fmt.Sprintf("%.12s", to))})
	}
	return found
}

// settingsBetween returns the request that changes just what differs, or nil.
func settingsBetween(have, want Server) *client.SettingsRequest {
	r := client.SettingsRequest{Unset: without(have.Secrets, want.Secrets)}
	differs := r.Unset != nil
	changed := func(from, to []string) []string {
		if slices.Equal(from, to) {
			return nil
		}
		differs = true
		return append([]string{}, to...) // never nil, which would mean no change
	}
	r.Args = changed(have.Args, want.Args)
	r.Hidden = changed(have.Hidden, want.Hidden)
	r.TeamKeys = changed(have.TeamKeys, want.TeamKeys)
	r.MemberKeys = changed(have.MemberKeys, want.MemberKeys)
	if have.Shared != want.Shared {
		r.Shared, differs = &want.Shared, true
	}
	if have.AutoDeploy != want.AutoDeploy {
		r.AutoDeploy, differs = &want.AutoDeploy, true
	}
	if !differs {
		return nil
	}
	return &r
}

// permit foresees what the platform would refuse halfway through a file.
func permit(have, want Server, team Team, o Options) (key string, err error) {
	for _, text := range without(want.Egress, have.Egress) {
		if rule, _ := egress.ParseRule(text); rule.Private && !o.Operator {
			return "egress", fmt.Errorf("%s is private, so only an operator may open it to %s; leave it out, or ask one to apply this file", text, want.Name)
		}
	}
	if lacking := without(without(want.TeamKeys, have.TeamKeys), team.Secrets); lacking != nil && team.KnowsSecrets {
		return "team_keys", fmt.Errorf("the team has no secret %s; first run slipway secret set --team-wide %[1]s --team %s", lacking[0], team.Name)
	}
	return "", nil
}
