package client

import (
	"context"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/audit"
)

// AuditRequest chooses audit records.
type AuditRequest struct {
	audit.Filter
	// All asks for those of every team, removed ones too, and of the platform.
	All bool `query:"all" doc:"Every team's records, for an operator."`
}

// AuditPageRequest chooses a page of audit records.
type AuditPageRequest struct {
	AuditRequest
	PageRequest
}

// AuditSettings are a team's choices about its audit.
type AuditSettings struct {
	Arguments bool `json:"arguments"` // of tool calls are kept
}

// Audit passes emit the matching records, oldest first, in batches.
func (c *Client) Audit(ctx context.Context, request AuditRequest, emit func([]audit.Record) error) error {
	return c.stream(ctx, route{action: "audit", query: queryOf(request)}, func(event Event) error { return emit(event.Records) })
}

// AuditPage returns matching records, newest first. Where few match, a page that is not the last may be short, or empty.
func (c *Client) AuditPage(ctx context.Context, request AuditRequest, page PageRequest) (Page[audit.Record], error) {
	return fetch[Page[audit.Record]](ctx, c, http.MethodGet, route{action: "audit/records", query: queryOf(AuditPageRequest{request, page})}, nil)
}

// ConfigureAudit replaces the team's audit settings.
func (c *Client) ConfigureAudit(ctx context.Context, settings AuditSettings) (AuditSettings, error) {
	return post[AuditSettings](ctx, c, route{action: "audit"}, settings)
}
