package dashboard

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
)

const pageSize = 50

// paging is the part of a list that a page shows, counted from 1, and the addresses of those beside it.
type paging struct {
	first, last, total int
	previous, next     string
}

// paginate returns the items that ?page= asks for, or the nearest that there are.
func paginate[T any](v *visit, all []T) ([]T, paging) {
	pages := max(1, (len(all)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(v.query("page"))
	number = min(max(number, 1), pages)
	address := func(number int) string {
		if number < 1 || number > pages {
			return ""
		}
		query := v.r.URL.Query()
		query.Set("page", strconv.Itoa(number))
		here, _, _ := strings.Cut(local(v.here()), "?")
		return here + "?" + query.Encode()
	}
	from, to := (number-1)*pageSize, min(number*pageSize, len(all))
	return all[from:to], paging{first: from + 1, last: to, total: len(all), previous: address(number - 1), next: address(number + 1)}
}

// pagingOf is for a list that the API pages, shown at an address that takes ?cursor=.
func pagingOf[T any](address string, found client.Page[T]) paging {
	at := func(cursor string) string {
		if cursor == "" {
			return ""
		}
		return address + "?" + url.Values{"cursor": {cursor}}.Encode()
	}
	return paging{first: found.Offset + 1, last: found.Offset + len(found.Items), total: found.Total, previous: at(found.Previous), next: at(found.Next)}
}
