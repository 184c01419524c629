package control_test

import (
	"fmt"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/client"
)

func TestACursorKeepsItsPlaceWhileTheListChanges(t *testing.T) {
	h := start(t)
	for _, name := range []string{"b", "d", "f", "h"} {
		must(h.api.AddMember(h.ctx, client.Member{Name: name}))
	}
	get := func(cursor, want string) client.Page[client.Member] {
		t.Helper()
		page := must(h.api.MembersPage(h.ctx, client.PageRequest{Limit: 2, Cursor: cursor}))
		got := fmt.Sprint(page.Offset, "/", page.Total)
		for _, member := range page.Items {
			got += " " + member.Name
		}
		equal(t, got, want)
		return page
	}
	first := get("", "0/5 admin b")
	equal(t, first.Previous, "")
	must(h.api.RemoveMember(h.ctx, "b"))
	second := get(first.Next, "1/4 d f")
	get(second.Previous, "0/4 admin d")
	last := get(second.Next, "3/4 h")
	equal(t, last.Next, "")
	get(last.Previous, "1/4 d f")
}
