package control

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// pageOf cuts a page out of a list, in the order of keys that differ, and shows only what is on it. A cursor
// holds the key before its page, so it keeps its place while items come and go.
func pageOf[T, Shown any](all []T, request client.PageRequest, key func(T) string, show func(T) Shown) (page client.Page[Shown], err error) {
	var after string
	limit, err := openPage(request, &after)
	if err != nil {
		return page, err
	}
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	from, found := slices.BinarySearchFunc(all, after, func(item T, after string) int { return strings.Compare(key(item), after) })
	if found {
		from++
	}
	to := min(from+limit, len(all))
	cursor := func(at int) string {
		if at <= 0 {
			return cursorOf("")
		}
		return cursorOf(key(all[at-1]))
	}
	page = client.Page[Shown]{Items: make([]Shown, 0, to-from), Offset: from, Total: len(all)}
	if from > 0 {
		page.Previous = cursor(from - limit)
	}
	if to < len(all) {
		page.Next = cursor(to)
	}
	for _, item := range all[from:to] {
		page.Items = append(page.Items, show(item))
	}
	return page, nil
}

// openPage returns a request's limit, and reads its cursor, if it has one, into place.
func openPage(request client.PageRequest, place any) (limit int, err error) {
	if request.Limit < 0 || request.Limit > client.MaxLimit {
		return 0, client.Errorf(client.Invalid, "limit is %d; give 1 to %d", request.Limit, client.MaxLimit)
	}
	if request.Cursor != "" {
		if text, err := base64.RawURLEncoding.DecodeString(request.Cursor); err != nil || json.Unmarshal(text, place) != nil {
			return 0, client.Errorf(client.Invalid, "%.70q is not a cursor of this list; give a page's next, or none for the first page", request.Cursor)
		}
	}
	return cmp.Or(request.Limit, client.DefaultLimit), nil
}

func cursorOf(place any) string {
	text, _ := json.Marshal(place) // it is made of strings and numbers
	return base64.RawURLEncoding.EncodeToString(text)
}
