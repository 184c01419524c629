package dashboard

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// anything is the choice that filters nothing out.
const anything = "any"

func auditURL(team string) string { return teamURL(team) + "/audit" }

func (d *Dashboard) auditRoutes() {
	d.page("/teams/{team}/audit", auditPage)
	d.file("/teams/{team}/audit/download", func(v *visit) string { return "audit-" + v.team + ".jsonl" }, writeAudit)
}

// auditFilter reads the filters, and returns them as a query too. Days are UTC's, and both ends count.
func (v *visit) auditFilter() (f audit.Filter, query url.Values, err error) {
	query = url.Values{}
	for _, name := range []string{"member", "server", "tool", "kind", "outcome", "from", "to"} {
		text := strings.TrimSpace(v.query(name))
		unchosen := text == anything && (name == "kind" || name == "outcome")
		if text != "" && !unchosen {
			query.Set(name, text)
		}
	}
	f = audit.Filter{
		Member: query.Get("member"), Server: query.Get("server"), Tool: query.Get("tool"),
		Kind: audit.Kind(query.Get("kind")), Outcome: audit.Outcome(query.Get("outcome")),
	}
	for name, day := range map[string]*time.Time{"from": &f.Since, "to": &f.Until} {
		if query.Has(name) {
			if *day, err = time.Parse(time.DateOnly, query.Get(name)); err != nil {
				return f, query, client.Errorf(client.Invalid, "%.40q is not a day; give one such as 2030-01-31", query.Get(name))
			}
		}
	}
	if !f.Until.IsZero() {
		if f.Until.Before(f.Since) {
			return f, query, client.Errorf(client.Invalid, "the last day is before the first; swap them")
		}
		f.Until = f.Until.AddDate(0, 0, 1)
	}
	return f, query, nil
}

// trailPage is some records, newest first, and the addresses that lead on from them.
type trailPage struct {
	records                 []audit.Record
	filtered                bool
	newest, older, download string
}

func auditPage(v *visit) (view, error) {
	filter, query, err := v.auditFilter()
	p := trailPage{filtered: len(query) > 0, download: auditURL(v.team) + "/download?" + query.Encode()}
	if v.query("cursor") != "" {
		p.newest = auditURL(v.team) + "?" + query.Encode()
	}
	var found client.Page[audit.Record]
	if err == nil {
		found, err = v.api.AuditPage(v.ctx, client.AuditRequest{Filter: filter}, client.PageRequest{Limit: pageSize, Cursor: v.query("cursor")})
	}
	if client.CodeOf(err) == client.Invalid && v.isAdmin() {
		v.refused, err = err.Error(), nil
	}
	p.records = found.Items
	if found.Next != "" {
		query.Set("cursor", found.Next)
		p.older = auditURL(v.team) + "?" + query.Encode()
	}
	return view{title: "Audit", section: "Audit", body: auditList(v, p)}, err
}

// writeAudit writes all that match as JSON Lines, oldest first.
func writeAudit(v *visit, w io.Writer) error {
	filter, _, err := v.auditFilter()
	if err != nil {
		return err
	}
	return v.api.Audit(v.ctx, client.AuditRequest{Filter: filter}, func(records []audit.Record) error {
		var lines bytes.Buffer
		for _, record := range records {
			if err := json.NewEncoder(&lines).Encode(record); err != nil {
				return err
			}
		}
		_, err := lines.WriteTo(w)
		return err
	})
}

// recordDetails is what a change asked for, or a call's arguments where they are kept.
func recordDetails(r audit.Record) string {
	if len(r.Details) == 0 {
		return r.Arguments
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(r.Details) // it came as JSON
	return text.String()
}
