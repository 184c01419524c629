package gateway

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// index is what calls need from a catalog, worked out once.
type index struct {
	catalog  *mcp.Catalog
	greeting string
	mirrored map[string][]mcp.Mirrored // by tool
	names    map[string]string         // of tools and prompts, by their aliases at the team's endpoint
}

func (g *Gateway) index(ctx context.Context, s *server) (*index, error) {
	if s.Value.Live == nil {
		return nil, s.Value.Unavailable()
	}
	catalog, err := g.relay.Catalog(ctx, &s.Value)
	if err != nil {
		return nil, err
	}
	cached, _ := g.indexes.Load(s.Key)
	if known, ok := cached.(*index); ok && known.catalog == catalog {
		return known, nil
	}
	made := newIndex(s.Value.Name, catalog)
	g.indexes.Store(s.Key, made)
	return made, nil
}

func newIndex(server string, catalog *mcp.Catalog) *index {
	x := &index{
		catalog:  catalog,
		greeting: greet(server, mcp.Text(catalog.Greeting)),
		mirrored: map[string][]mcp.Mirrored{},
		names:    map[string]string{},
	}
	for _, method := range []string{mcp.ListTools, mcp.ListPrompts} {
		for _, item := range itemsOf(method, mcp.Text(catalog.Lists[method])) {
			name := item.Get("name").Str
			x.names[alias(server, name)] = name
			if found := mcp.MirroredIn(item.Get("inputSchema")); len(found) > 0 {
				x.mirrored[name] = found
			}
		}
	}
	return x
}

// greet turns what a server said at the gate into what clients are told. Any deploy may change its lists.
func greet(server, greeting string) string {
	if !gjson.Parse(greeting).IsObject() {
		greeting = "{}"
	}
	if !gjson.Get(greeting, "capabilities").IsObject() {
		greeting = mcp.Set(greeting, "capabilities", "{}")
	}
	if !gjson.Get(greeting, "serverInfo").IsObject() {
		greeting = mcp.Set(greeting, "serverInfo", mcp.JSON(map[string]string{"name": server, "version": "unknown"}))
	}
	for _, offer := range []string{"capabilities.tools", "capabilities.prompts", "capabilities.resources"} {
		if gjson.Get(greeting, offer).IsObject() {
			greeting = mcp.Set(greeting, offer+".listChanged", "true")
		}
	}
	return greeting
}
