package client

import (
	"encoding/json"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// Server is a server as users see it.
type Server struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// State is one word for a list: stopped, crashed, live, or while nothing is live, the deployment's state.
	State  string            `json:"state"`
	Source deployment.Source `json:"source"`
	// Unmet is the number of the deployment that asked for Source, if no release of it has gone live yet.
	Unmet int `json:"unmet,omitempty"`

	// Commit, Release, Runtime, Command and Tools describe what is live, if anything is.
	Commit  string `json:"commit"`
	Version string `json:"version,omitempty"` // of a package
	// Spec is how npx or uvx would name the live commit. It is in Status alone.
	Spec    string             `json:"spec,omitempty"`
	Release int                `json:"release,omitempty"`
	Runtime deployment.Runtime `json:"runtime,omitzero"`
	Command []string           `json:"command,omitempty"`
	Tools   int                `json:"tools"`

	// Env, Args and Shared are the settings last asked for. Env has names only.
	Env    []string `json:"env"`
	Args   []string `json:"args,omitempty"`
	Shared bool     `json:"shared"`
	// Files names those of Env that are files. The keys are as in SettingsRequest.
	Files      []string `json:"files,omitempty"`
	TeamKeys   []string `json:"team_keys,omitempty"`
	MemberKeys []string `json:"member_keys,omitempty"`
	// Pending names those of them that the live release does not run with.
	Pending []string `json:"pending,omitempty"`
	Hidden  []string `json:"hidden_tools,omitempty"`

	// Egress is its rules, for a token that may see them.
	Egress []string `json:"egress,omitempty"`

	AutoDeploy AutoDeploy `json:"auto_deploy"`

	Stopped    bool       `json:"stopped"`
	Deployment Deployment `json:"deployment"` // the newest
	Instances  []Instance `json:"instances"`
}

// AutoDeploy says whether a push deploys a server.
type AutoDeploy struct {
	Mode   deployment.AutoDeploy `json:"mode"`             // in force
	Chosen deployment.AutoDeploy `json:"chosen,omitempty"` // by a user; none for the default
	Ref    string                `json:"ref,omitempty"`    // that is followed
	Paused bool                  `json:"paused"`           // by a rollback
	Held   string                `json:"held,omitempty"`   // why the ref's head is not being deployed
}

// Configured is a server whose settings were changed.
type Configured struct {
	Server
	// Opened says that the change has to pass the gate, and that Deployment was opened for it.
	Opened bool `json:"opened"`
}

// Release is a release that has been live and is still kept.
type Release struct {
	Number  int                    `json:"number"`
	Live    bool                   `json:"live"`
	Created time.Time              `json:"created"` // when it first went live
	Trigger deployment.Trigger     `json:"trigger"`
	Source  deployment.Source      `json:"source"`
	Commit  deployment.Commit      `json:"commit,omitzero"`
	Version string                 `json:"version,omitempty"` // of a package
	Tools   int                    `json:"tools"`
	Changes deployment.ToolChanges `json:"changes"` // when it first went live
}

// Deployment is a deployment as users see it.
type Deployment struct {
	ID      string              `json:"id"`
	Server  string              `json:"server"` // its name
	Number  int                 `json:"number"`
	Trigger deployment.Trigger  `json:"trigger"`
	State   deployment.State    `json:"state"`
	Phases  []deployment.Phase  `json:"phases"`
	Error   *deployment.Failure `json:"error"` // null unless it failed
	Commit  deployment.Commit   `json:"commit,omitzero"`
	Release int                 `json:"release,omitempty"` // once it has one
	// Changes is what it changed for the model, once it is live.
	Changes deployment.ToolChanges `json:"changes"`
	// Drift names the settings that have changed since a rollback's release was last live.
	Drift []string `json:"settings_changed,omitempty"`
	// Undone says that it tried a change of settings, which failed and was not kept.
	Undone bool `json:"undone,omitempty"`
	// Dropped names secrets that were taken out of its upload.
	Dropped []string `json:"dropped,omitempty"`
	// Plan is only in Status and Deployment. Its String is the summary to print.
	Plan *deployment.Plan `json:"plan,omitempty"`
	// Workspace is the command that gets a failed build's files, while they are kept.
	Workspace string `json:"workspace,omitempty"`
}

// Instance is an instance as users see it.
type Instance struct {
	Member  string                   `json:"member"` // a name, or "everyone" for a shared server
	State   deployment.InstanceState `json:"state"`
	Since   time.Time                `json:"since"`
	Release int                      `json:"release,omitempty"`
	Reason  string                   `json:"reason,omitempty"` // why its last process died, or what to do if it is stranded
	Node    string                   `json:"node,omitempty"`   // that holds it
}

// Event is one line of a stream, which is newline-delimited JSON. It has one of its fields.
type Event struct {
	Deployment *Deployment    `json:"deployment,omitempty"` // it entered another state
	Records    []audit.Record `json:"records,omitempty"`
	Lines      []bus.Line     `json:"lines,omitempty"`
	Error      *Error         `json:"error,omitempty"` // the stream ends early; Client returns it as an error
}

// Upload names a stored bundle, which waits an hour for its deployment.
type Upload struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Tools holds all of a server's tools, each as the server described it.
type Tools struct {
	Tools []json.RawMessage `json:"tools"`
}

// Connection is the configuration that MCP clients read. Its one entry is named for the server or the team.
type Connection struct {
	Servers map[string]Endpoint `json:"mcpServers"`
}

// Endpoint is where a client connects, and with which token.
type Endpoint struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
}
