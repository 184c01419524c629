package deployment

import (
	"fmt"
	"time"
)

// Server is what a team installed: a name, a source, settings, and a pointer to its live release.
// Only control writes it.
type Server struct {
	ID     string `json:"id"`
	Team   string `json:"team"`
	Name   string `json:"name"`
	Source Source `json:"source"`
	Origin Origin `json:"origin,omitzero"`
	// Unmet is the number of the deployment that last changed Source, until a release of that source goes live.
	Unmet int `json:"unmet,omitempty"`
	// Resolved is what the source was last found to be, whether or not that went live.
	Resolved Resolution `json:"resolved,omitzero"`
	// Settings are the last ones asked for. Those in force are Live's.
	Settings Settings `json:"settings"`
	// Offered has the ids of the team's secrets that were last put in Settings, even if that was undone.
	Offered map[string]string `json:"offered,omitempty"`

	// Newest is the only deployment that may go live. Count numbers the deployments.
	Newest string   `json:"newest"`
	Count  int      `json:"count"`
	Live   *Pointer `json:"live,omitempty"`

	AutoDeploy AutoDeploy `json:"auto_deploy,omitempty"` // none for the default
	Paused     bool       `json:"paused,omitempty"`      // auto-deploy, by a rollback
	Hidden     []string   `json:"hidden,omitempty"`      // tools that are neither listed nor called

	// Egress is its rules, as egress.ParseRules reads them: none for public. They are not among the
	// Settings, since they pass no gate and no rollback may bring older ones back.
	Egress []string `json:"egress,omitempty"`

	Stopped  bool     `json:"stopped,omitempty"`
	Restarts int      `json:"restarts,omitempty"` // raised to have every process replaced
	Removed  *Removal `json:"removed,omitempty"`
}

// Resolution is a source at one moment.
type Resolution struct {
	Number   int       `json:"number"` // of the last deployment that it takes account of
	At       time.Time `json:"at"`     // no later than when GitHub was asked
	Commit   Commit    `json:"commit,omitzero"`
	Snapshot Blob      `json:"snapshot,omitzero"` // of an upload, which cannot be fetched again
}

// Pointer is everything that a spawner needs to run a server, as it passed the gate.
type Pointer struct {
	Deployment string `json:"deployment"`
	// Since is the deployment that last replaced the server's processes.
	Since     string    `json:"since"`
	Release   Release   `json:"release"`
	Settings  Settings  `json:"settings"`
	Handshake Handshake `json:"handshake"`
}

// Settings are what a user chooses for a server, apart from its source.
type Settings struct {
	// Env maps each variable to the id of its sealed value. A new value gets a new id.
	Env    map[string]string `json:"env,omitempty"`
	Args   []string          `json:"args,omitempty"`
	Shared bool              `json:"shared,omitempty"`
	// Team is like Env for the team's secrets that the server names. It gets no others.
	Team map[string]string `json:"team,omitempty"`
	// MemberKeys are the variables that each member may set for their own instance.
	MemberKeys []string `json:"member_keys,omitempty"`
}

// Removal marks a removed server. Its record stays so that spawners learn what to do with its data.
type Removal struct {
	At    time.Time `json:"at"`
	Purge bool      `json:"purge,omitempty"`
}

// Everyone stands for the member of a shared server's one instance.
const Everyone = "everyone"

// InstanceOf is the key of the instance that serves a member.
func (s *Server) InstanceOf(member string) string {
	if s.Live != nil && s.Live.Settings.Shared {
		member = Everyone
	}
	return s.ID + "." + member
}

// Unavailable says why the server takes no calls, if it takes none.
func (s *Server) Unavailable() error {
	switch {
	case s.Removed != nil:
		return fmt.Errorf("%s was removed", s.Name)
	case s.Live == nil:
		return fmt.Errorf("%s has no live release; see slipway status %[1]s", s.Name)
	case s.Stopped:
		return fmt.Errorf("%s is stopped; run slipway start %[1]s", s.Name)
	}
	return nil
}
