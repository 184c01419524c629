// Package audit keeps the record of every change and every tool call, and reads it back.
package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Kind is what a record is about.
type Kind string

// The kinds.
const (
	Change Kind = "change"
	Call   Kind = "call"
	Loss   Kind = "loss" // of records
)

// Outcome is how a change or a call ended.
type Outcome string

// The outcomes.
const (
	OK        Outcome = "ok"
	ToolError Outcome = "tool_error" // a result with isError
	Failed    Outcome = "failed"
	Refused   Outcome = "refused"
	Cancelled Outcome = "cancelled"
)

// Platform stands for the team in records that concern none.
const Platform = "platform"

const (
	maxName      = 200
	maxReason    = 400
	maxArguments = 4 << 10
)

// Record is one event. One with no member was slipway's own doing.
type Record struct {
	Time    time.Time `json:"time"` // when it ended
	Kind    Kind      `json:"kind"`
	Outcome Outcome   `json:"outcome"`
	Reason  string    `json:"reason,omitempty"`

	// A Recorder fills in the names of the team and the member.
	Team     string `json:"team,omitempty"`
	TeamID   string `json:"team_id"`
	Member   string `json:"member,omitempty"`
	MemberID string `json:"member_id,omitempty"`
	Token    string `json:"token,omitempty"` // its name
	TokenID  string `json:"token_id,omitempty"`

	Server   string  `json:"server,omitempty"`
	Release  int     `json:"release,omitempty"`
	Duration float64 `json:"duration_ms,omitempty"`

	Tool      string `json:"tool,omitempty"`
	Arguments string `json:"arguments,omitempty"` // JSON as it was sent, unless it ends in …

	Action  string         `json:"action,omitempty"`
	Details map[string]any `json:"details,omitempty"`
}

// By returns the record as that of something which a token began at a time.
func (r Record) By(token *store.Token, began time.Time) Record {
	r.MemberID, r.Token, r.TokenID = token.Member, token.Name, token.ID
	r.Duration = float64(time.Since(began).Microseconds()) / 1000
	return r
}

// cut copies, so that a record keeps no message alive.
func cut(text string, size int) string {
	if len(text) <= size {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// Filter chooses records. What it leaves out matches everything.
type Filter struct {
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
	Member  string    `query:"member"`
	Server  string    `query:"server"`
	Tool    string    `query:"tool"`
	Kind    Kind      `query:"kind"`
	Outcome Outcome   `query:"outcome"`
}

// Validate refuses a filter that could match nothing.
func (f Filter) Validate() error {
	switch {
	case !slices.Contains([]Kind{"", Change, Call, Loss}, f.Kind):
		return fmt.Errorf("there is no kind %.70q; use change, call or loss", f.Kind)
	case !slices.Contains([]Outcome{"", OK, ToolError, Failed, Refused, Cancelled}, f.Outcome):
		return fmt.Errorf("there is no outcome %.70q; use ok, tool_error, failed, refused or cancelled", f.Outcome)
	case !f.Until.IsZero() && f.Until.Before(f.Since):
		return fmt.Errorf("until (%s) is before since; swap them", f.Until.Format(time.RFC3339))
	}
	return nil
}

// matches lets a loss through whatever else is asked for, since what was lost might have matched.
func (f Filter) matches(r Record) bool {
	if r.Time.Before(f.Since) || !f.Until.IsZero() && !r.Time.Before(f.Until) {
		return false
	}
	return r.Kind == Loss || fits(f.Kind, r.Kind) && fits(f.Outcome, r.Outcome) &&
		fits(f.Member, r.Member) && fits(f.Server, r.Server) && fits(f.Tool, r.Tool)
}

func fits[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }
