// Package deployment holds slipway's words as plain data: servers, sources, deployments, plans,
// releases and instances. It does no I/O.
package deployment

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// State is how far a deployment has come.
type State string

// The states of a deployment, in order. The last four are final.
const (
	Queued     State = "queued"
	Fetching   State = "fetching"
	Installing State = "installing"
	Building   State = "building"
	Starting   State = "starting"
	Live       State = "live"
	Failed     State = "failed"
	Cancelled  State = "cancelled"
	Superseded State = "superseded"
)

// Final reports whether nothing more will happen to a deployment in this state.
func (s State) Final() bool {
	return s == Live || s == Failed || s == Cancelled || s == Superseded
}

// Job is the share of a deployment that one service does.
type Job string

// The jobs, in order: the fetcher's, a builder's, a spawner's and control's.
const (
	Fetch Job = "fetch"
	Build Job = "build"
	Gate  Job = "gate"
	Flip  Job = "flip"
)

// State is the state in which the job begins.
func (j Job) State() State {
	switch j {
	case Fetch:
		return Fetching
	case Build:
		return Installing
	default:
		return Starting
	}
}

// Next is the job that follows, or none after the flip.
func (j Job) Next() Job {
	return map[Job]Job{Fetch: Build, Build: Gate, Gate: Flip}[j]
}

// Trigger is what opened a deployment.
type Trigger string

// The triggers.
const (
	ByDeploy   Trigger = "deploy"
	ByRedeploy Trigger = "redeploy"
	ByPush     Trigger = "push"
	ByRollback Trigger = "rollback"
	BySettings Trigger = "settings"
)

// Deployment is one attempt to make a commit live.
type Deployment struct {
	ID       string   `json:"id"`
	Server   string   `json:"server"`
	Team     string   `json:"team"`
	Name     string   `json:"name"` // the server's, for messages
	Number   int      `json:"number"`
	Trigger  Trigger  `json:"trigger"`
	Source   Source   `json:"source"`
	Settings Settings `json:"settings"`
	// Base is what was live when the deployment opened. Its layers and handshake may be reused.
	Base *Pointer `json:"base,omitempty"`

	// Undo is set when only the settings are on trial. The server goes back to it if they fail.
	Undo *Settings `json:"undo,omitempty"`
	// Drift names the settings that have changed since a rollback's release was last live.
	Drift []string `json:"drift,omitempty"`

	// Retries counts the deployments of the same push that failed before it, for a passing reason.
	Retries int `json:"retries,omitempty"`
	// LeftOut names the submodules and LFS files that the source lacks.
	LeftOut string `json:"left_out,omitempty"`
	// Dropped names the first of the secrets that were taken out of an upload. The log has them all.
	Dropped []string `json:"dropped,omitempty"`

	State  State    `json:"state"`
	Phases []Phase  `json:"phases"`
	Error  *Failure `json:"error,omitempty"`

	// Job is due or under way. Each claim raises Attempt, which fences earlier workers.
	Job     Job  `json:"job,omitempty"`
	Attempt int  `json:"attempt"`
	Claimed bool `json:"claimed,omitempty"`
	Deaths  int  `json:"deaths,omitempty"` // workers that died holding this job
	// Setbacks counts the attempts at this job that failed for a fault of the platform's.
	Setbacks int `json:"setbacks,omitempty"`

	Origin    Origin    `json:"origin,omitzero"` // from the fetcher, down to Plan
	Commit    Commit    `json:"commit,omitzero"`
	Snapshot  Blob      `json:"snapshot,omitzero"`
	Plan      *Plan     `json:"plan,omitempty"`
	Release   *Release  `json:"release,omitempty"`  // from a builder
	Workspace Blob      `json:"workspace,omitzero"` // from a builder that failed
	Handshake Handshake `json:"handshake,omitzero"` // from the gate
	// Unchanged is a builder's word that a push touched nothing that Base was built from.
	Unchanged bool        `json:"unchanged,omitempty"`
	Changes   ToolChanges `json:"changes,omitzero"` // from the flip
}

// Phase is when a deployment entered a state. It lasts until the next one begins.
type Phase struct {
	State State     `json:"state"`
	Start time.Time `json:"start"`
}

// Commit is the revision that a deployment builds. An upload has only a time.
type Commit struct {
	SHA     string    `json:"sha,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Message string    `json:"message,omitempty"` // the first line
}

// Key is where the deployment is stored.
func (d Deployment) Key() string { return d.Server + "." + d.ID }

// Enter moves the deployment to a state. A final state leaves no job due.
func (d *Deployment) Enter(state State, now time.Time) {
	if d.State != state {
		d.State = state
		d.Phases = append(d.Phases, Phase{State: state, Start: now})
	}
	if state.Final() {
		d.Job, d.Claimed = "", false
	}
}

// Fail ends the deployment, blaming the phase that it is in.
func (d *Deployment) Fail(err error, now time.Time) {
	d.Error = asFailure(d.Blame(err), d.State)
	d.Enter(Failed, now)
}

// NewID returns an id that is safe in keys, subjects and paths, and that sorts by time.
func NewID() string {
	return fmt.Sprintf("%011x%s", time.Now().UnixMilli(), strings.ToLower(rand.Text()[:9]))
}

// Born is when an id was made, to the millisecond. It is 1970 for anything that is not an id.
func Born(id string) time.Time {
	millis, _ := strconv.ParseInt(id[:min(len(id), 11)], 16, 64)
	return time.UnixMilli(millis)
}
