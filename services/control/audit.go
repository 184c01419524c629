package control

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const recordsPerEvent = 200

// Audit passes emit a team's matching records, oldest first.
func (c *Control) Audit(ctx context.Context, caller Caller, request client.AuditRequest, emit func([]audit.Record) error) error {
	team, err := c.openAudit(ctx, caller, request)
	if err != nil {
		return err
	}
	var batch []audit.Record
	err = audit.Read(ctx, c.cfg.Bus, team, request.Filter, func(record audit.Record) error {
		batch = append(batch, record)
		if len(batch) < recordsPerEvent {
			return nil
		}
		full := batch
		batch = nil
		return emit(full)
	})
	if err != nil {
		return err
	}
	return emit(batch)
}

// AuditPage returns a page of a team's matching records, newest first.
func (c *Control) AuditPage(ctx context.Context, caller Caller, request client.AuditPageRequest) (page client.Page[audit.Record], err error) {
	team, err := c.openAudit(ctx, caller, request.AuditRequest)
	if err != nil {
		return page, err
	}
	var place audit.Place
	limit, err := openPage(request.PageRequest, &place)
	if err != nil {
		return page, err
	}
	page.Items, place, err = audit.ReadBack(ctx, c.cfg.Bus, team, request.Filter, place, limit)
	if len(place) > 0 {
		page.Next = cursorOf(place)
	}
	return page, err
}

// openAudit returns the id of the team whose records the caller asks for and may read, or none for every team.
func (c *Control) openAudit(ctx context.Context, caller Caller, request client.AuditRequest) (string, error) {
	team, err := c.team(ctx, caller, access.Administer)
	if err != nil {
		return "", err
	}
	if request.All {
		if err := caller.may(access.Operate, "", ""); err != nil {
			return "", err
		}
		team.ID = ""
	}
	if err := request.Validate(); err != nil {
		return "", invalid(err)
	}
	_ = c.cfg.Audit.Flush() // what is stored can be read all the same
	return team.ID, nil
}

// ConfigureAudit replaces a team's audit settings.
func (c *Control) ConfigureAudit(ctx context.Context, caller Caller, settings client.AuditSettings) (client.AuditSettings, error) {
	team, err := c.team(ctx, caller, access.Administer)
	if err == nil {
		_, err = c.store.Teams.Update(ctx, team.ID, func(team *store.Team) error { team.AuditArguments = settings.Arguments; return nil })
	}
	return settings, err
}

func (c *Control) serveAudit(ctx context.Context, x *exchange, request client.AuditRequest) error {
	return c.Audit(ctx, x.caller, request, func(records []audit.Record) error { return x.emit(client.Event{Records: records}) })
}
