package client

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Limits on a request's body.
const (
	MaxUpload  = 64 << 20
	MaxRequest = 32 << 20 // JSON; a call may be as large as an MCP message
)

// DeployRequest installs a server or updates one. What it leaves out stays as it was.
type DeployRequest struct {
	Name string `json:"name,omitempty"` // by default, the source's
	// Source is parsed. For a folder or an archive, its Upload is what Client.Upload returned.
	Source deployment.Source `json:"source"`
	// Env is laid over the variables that the server has.
	Env map[string]string `json:"env,omitempty"`
	// Args replace the server's unless nil. An empty list goes back to those that the plan finds.
	Args   []string `json:"args,omitzero"`
	Shared *bool    `json:"shared,omitempty"`
	// AutoDeploy replaces the server's mode unless empty.
	AutoDeploy deployment.AutoDeploy `json:"auto_deploy,omitempty"`
	// Egress replaces the server's rules unless empty, before anything of this deployment runs.
	Egress []string `json:"egress,omitempty"`
	// Exact takes Source as it is: a ref, dir, command or requirement that it leaves out is not kept.
	Exact bool `json:"exact,omitempty"`
	// Settings are changed in the same write. They take an admin.
	Settings *SettingsRequest `json:"settings,omitempty"`
	// Replace lets another source inherit the server's secrets and data.
	Replace bool `json:"replace,omitempty"`
	// RestoreData brings back the data of the server of this name that was removed last.
	RestoreData bool `json:"restore_data,omitempty"`
}

// RollbackRequest chooses a kept release.
type RollbackRequest struct {
	Release int `json:"release,omitempty"` // by default, the one before the live one
}

// SettingsRequest changes a server's settings. What it leaves out stays as it was, and an empty value
// goes back to the default.
type SettingsRequest struct {
	Env        map[string]string      `json:"env,omitempty"`
	Unset      []string               `json:"unset,omitempty"` // variables to remove
	Args       []string               `json:"args,omitzero"`
	Shared     *bool                  `json:"shared,omitempty"`
	AutoDeploy *deployment.AutoDeploy `json:"auto_deploy,omitempty"`
	Hidden     []string               `json:"hidden_tools,omitzero"`
	// Files are variables too, each of which holds the path of a file with these bytes.
	Files map[string][]byte `json:"files,omitempty"`
	// TeamKeys name the team's secrets that the server gets, and MemberKeys the variables that members set.
	TeamKeys   []string `json:"team_keys,omitzero"`
	MemberKeys []string `json:"member_keys,omitzero"`
	// Live tries the settings on the live release, even if a later one failed to start.
	Live bool `json:"live,omitempty"`
}

// Validate checks what can be checked without the server.
func (r SettingsRequest) Validate() error {
	return cmp.Or(r.Secrets().Validate(), deployment.ValidateArgs(r.Args), deployment.ValidateHidden(r.Hidden),
		deployment.ValidateKeys(r.TeamKeys), deployment.ValidateKeys(r.MemberKeys))
}

// Secrets is the part of the request that changes the server's own secrets.
func (r SettingsRequest) Secrets() SecretsRequest {
	return SecretsRequest{Env: r.Env, Files: r.Files, Unset: r.Unset}
}

// RemoveRequest says what becomes of a removed server's data.
type RemoveRequest struct {
	Purge bool `query:"purge" doc:"Delete its data now, not after seven days."`
}

// RestartRequest frees stranded instances instead of restarting, unless it is empty.
type RestartRequest struct {
	DiscardData bool   `query:"discard-data" doc:"Instead, let stranded instances start elsewhere with an empty /data."`
	Member      string `query:"member" doc:"With discard-data, only this member's."`
}

// MaxTail is the most lines that a log's tail can have.
const MaxTail = 10_000

// LogsRequest chooses a server's log.
type LogsRequest struct {
	Build      bool      `query:"build" doc:"Read the newest deployment's log instead of what the server printed."`
	Deployment int       `query:"deployment" doc:"With build, the number of another deployment."`
	Follow     bool      `query:"follow" doc:"Wait for more lines. A build's log ends with its deployment."`
	Since      time.Time `query:"since"`
	Member     string    `query:"member" doc:"A name; by default, every member."`
	Tail       int       `query:"tail" doc:"Begin with this many of the last lines, 10,000 at most, which come as the first event."`
}

// CallRequest calls a tool.
type CallRequest struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"` // an object
}

// ConnectRequest asks for a token that can only call tools.
type ConnectRequest struct {
	// WithToken asks for one even where clients can sign in, as giving Member or Expires does.
	WithToken bool   `json:"with_token,omitempty"`
	Server    string `json:"server,omitempty"`  // by default, the team's endpoint
	Member    string `json:"member,omitempty"`  // by default, the caller
	Expires   string `json:"expires,omitempty"` // such as 12h, 30d or never
	// Agent asks instead for the agent tools, and a token that can do what they do.
	Agent bool `json:"agent,omitempty"`
}
