package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// teamEndpoint offers the tools and prompts of a team's servers under aliases. It has no resources:
// their URIs appear inside results, where they cannot be renamed.
type teamEndpoint struct {
	gateway *Gateway
	token   *store.Token
	team    string
}

func (e teamEndpoint) id() string { return e.team }

func (e teamEndpoint) greeting(context.Context) (string, error) {
	return `{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"completions":{},"logging":{}},` +
		`"serverInfo":` + mcp.Implementation + `}`, nil
}

func (e teamEndpoint) servers() ([]*server, bool) {
	servers := slices.DeleteFunc(e.gateway.servers.All(), func(s *server) bool {
		return s.Value.Team != e.team || relay.Admit(e.token, &s.Value) != nil
	})
	slices.SortFunc(servers, func(a, b *server) int { return strings.Compare(a.Value.Name, b.Value.Name) })
	return servers, true
}

func (teamEndpoint) offers(wanted filter) filter {
	return filter{Tools: wanted.Tools, Prompts: wanted.Prompts}
}

func (e teamEndpoint) send(c *call, m mcp.Message) (string, error) {
	switch m.Method {
	case mcp.ListTools, mcp.ListPrompts:
		if !mcp.Remembered(m) {
			return "", mcp.Errorf(mcp.CodeInvalidParams, "this list has one page; leave out the cursor")
		}
		return c.client.Respond(m, e.list(c, m.Method)), nil
	case mcp.CallTool:
		return e.route(c, m, "name", mcp.ListTools)
	case mcp.GetPrompt:
		return e.route(c, m, "name", mcp.ListPrompts)
	case "completion/complete":
		response, err := e.route(c, m, "ref.name", mcp.ListPrompts)
		if gjson.Get(response, "error.code").Int() == mcp.CodeMethodNotFound { // promised here, but not by that server
			response = c.client.Respond(m, `{"completion":{"values":[]}}`)
		}
		return response, err
	}
	return "", noSuchMethod(m.Method)
}

// route sends a request to the server whose alias is at a path in its params, under the real name.
func (e teamEndpoint) route(c *call, m mcp.Message, path, list string) (string, error) {
	given := m.Param(path).Str
	s, name, err := e.resolve(c, given, list)
	if errors.Is(err, store.ErrNotFound) {
		return "", mcp.Errorf(mcp.CodeInvalidParams, "nothing here is named %.100q; see %s", given, list)
	} else if err != nil {
		return "", err
	}
	return c.forward(s, mcp.Trusted(mcp.Set(m.Raw, "params."+path, mcp.JSON(name))))
}

// resolve returns the server and the real name behind an alias, or store.ErrNotFound.
func (e teamEndpoint) resolve(c *call, given, list string) (*server, string, error) {
	serverName, name, _ := strings.Cut(given, separator)
	if name == "" {
		return nil, "", store.ErrNotFound
	}
	if marked(serverName) {
		for _, s := range e.gateway.servers.All() {
			if s.Value.Team == e.team && prefix(s.Value.Name) == serverName {
				serverName = s.Value.Name
			}
		}
	}
	s, err := e.gateway.named(c.ctx, e.token, e.team, serverName)
	if err != nil || !marked(name) {
		return s, name, err
	}
	index, err := e.gateway.index(c.ctx, s)
	if err != nil {
		return nil, "", err
	}
	if name, ok := index.names[given]; ok {
		return s, name, nil
	}
	for _, item := range c.items(s, list) { // the server may have added it since the gate
		if name := item.Get("name").Str; alias(s.Value.Name, name) == given {
			return s, name, nil
		}
	}
	return nil, "", store.ErrNotFound
}

// list joins the servers' lists into one result.
func (e teamEndpoint) list(c *call, method string) string {
	servers, _ := e.servers()
	lists := make([][]gjson.Result, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() { lists[i] = c.items(s, method) })
	}
	wg.Wait()
	var joined []string
	seen := map[string]bool{}
	for i, items := range lists {
		for _, item := range items {
			if name := alias(servers[i].Value.Name, item.Get("name").Str); !seen[name] {
				seen[name] = true
				joined = append(joined, mcp.Set(item.Raw, "name", mcp.JSON(name)))
			}
		}
	}
	return `{"` + listKey(method) + `":[` + strings.Join(joined, ",") + `]}`
}

// items returns a server's tools or prompts without waking it. If it runs but gives no whole list in
// time, those of its catalog stand in.
func (c *call) items(s *server, method string) []gjson.Result {
	if items, ok := c.askItems(s, method); ok {
		return items
	}
	index, err := c.index(c.ctx, s)
	if err != nil {
		c.platform.Log.Warn("left a server out of its team's list", "server", s.Value.Name, "error", err)
		return nil
	}
	return itemsOf(method, relay.Shown(&s.Value, mcp.Text(index.catalog.Lists[method])))
}

// askItems reads every page of a list, and reports whether it got them all in time.
func (c *call) askItems(s *server, method string) (items []gjson.Result, ok bool) {
	ctx, cancel := context.WithTimeout(c.ctx, c.patience.aside)
	defer cancel()
	params, size := "{}", 0
	for size <= mcp.MaxMessage && ctx.Err() == nil {
		response, err := c.relay.Send(ctx, &c.token.Token, s, c.client, c.compose(method, params), ignore)
		result := mcp.Trusted(response).Result
		if err != nil || !gjson.Get(result, listKey(method)).IsArray() {
			break
		}
		items = append(items, itemsOf(method, result)...)
		size += len(result)
		cursor := gjson.Get(result, "nextCursor")
		if cursor.Str == "" {
			return items, true
		}
		params = `{"cursor":` + cursor.Raw + `}`
	}
	return nil, false
}

func listKey(method string) string { return strings.TrimSuffix(method, "/list") }

// itemsOf returns the items of a list's result, but for those over which a client would refuse it all.
func itemsOf(method, result string) []gjson.Result {
	return slices.DeleteFunc(gjson.Get(result, listKey(method)).Array(), func(item gjson.Result) bool {
		return !item.IsObject() || item.Get("name").Str == "" || method == mcp.ListTools && !item.Get("inputSchema").IsObject()
	})
}
