package client

import (
	"context"
	"net/http"
)

// How many items a page has.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// PageRequest chooses a part of a list.
type PageRequest struct {
	Limit  int    `query:"limit" doc:"The most items to return: 100 by default, 1,000 at most."`
	Cursor string `query:"cursor" doc:"The next or previous of another page."`
}

// Page is a part of a list. An item that is in the list throughout is on exactly one of the pages that Next leads to.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"` // a cursor; none on the last page
	// The audit has none of these.
	Previous string `json:"previous,omitempty"`
	Offset   int    `json:"offset,omitempty"` // how many items come before the page
	Total    int    `json:"total,omitempty"`
}

// ListPage is a part of List.
func (c *Client) ListPage(ctx context.Context, request PageRequest) (Page[Server], error) {
	return listPage[Server](ctx, c, request)
}

func listPage[T any](ctx context.Context, c *Client, request PageRequest) (Page[T], error) {
	return fetch[Page[T]](ctx, c, http.MethodGet, route{action: "servers", query: queryOf(request)}, nil)
}

// MembersPage is a part of Members.
func (c *Client) MembersPage(ctx context.Context, request PageRequest) (Page[Member], error) {
	return fetch[Page[Member]](ctx, c, http.MethodGet, route{action: "members", query: queryOf(request)}, nil)
}

// tokensPage is a part of Tokens.
func (c *Client) tokensPage(ctx context.Context, request PageRequest) (Page[Token], error) {
	return fetch[Page[Token]](ctx, c, http.MethodGet, route{action: "tokens", query: queryOf(request)}, nil)
}

// teamsPage is a part of Teams.
func (c *Client) teamsPage(ctx context.Context, request PageRequest) (Page[Team], error) {
	return fetch[Page[Team]](ctx, c, http.MethodGet, route{action: "teams", platform: true, query: queryOf(request)}, nil)
}

func everyPage[T any](ctx context.Context, get func(context.Context, PageRequest) (Page[T], error)) ([]T, error) {
	all := []T{}
	request := PageRequest{Limit: MaxLimit}
	for {
		page, err := get(ctx, request)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all, nil
		}
		request.Cursor = page.Next
	}
}
