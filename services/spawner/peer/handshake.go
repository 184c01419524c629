package peer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// capabilities are fixed, since a legacy process hears them once for all of its clients.
const capabilities = `{"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},"roots":{}}`

const maxPages = 1000

// Initialize shakes hands in the legacy era, and returns the version that the process chose.
func (p *Peer) Initialize(ctx context.Context) (version string, err error) {
	params := `{"protocolVersion":"` + mcp.Legacy + `","capabilities":` + capabilities + `,"clientInfo":` + mcp.Implementation + `}`
	if p.greeting, err = p.request(ctx, mcp.Initialize, params); err != nil {
		return "", err
	}
	if version = gjson.Get(p.greeting, "protocolVersion").Str; version == "" {
		return "", fmt.Errorf("its answer to initialize names no protocol version: %.200s", p.greeting)
	}
	return version, p.stdio.send(ctx, mcp.Notification("notifications/initialized", ""))
}

// Discover shakes hands in the modern era, in which the peer then speaks.
func (p *Peer) Discover(ctx context.Context) (version string, err error) {
	result, err := p.request(ctx, mcp.Discover, "")
	if err != nil {
		return "", err
	}
	versions := gjson.Get(result, "supportedVersions")
	if !slices.ContainsFunc(versions.Array(), func(v gjson.Result) bool { return v.Str == mcp.Modern }) {
		return "", fmt.Errorf("it speaks the protocol versions %.200s, and slipway speaks %s", versions.Raw, strings.Join(mcp.Versions(), ", "))
	}
	p.modern = true
	p.greeting = `{"protocolVersion":"` + mcp.Modern + `","capabilities":` + cmp.Or(gjson.Get(result, "capabilities").Raw, "{}") + `}`
	p.greeting = mcp.Set(p.greeting, "serverInfo", cmp.Or(gjson.Get(result, mcp.MetaServerInfo).Raw, mcp.Implementation))
	if instructions := gjson.Get(result, "instructions"); instructions.Exists() {
		p.greeting = mcp.Set(p.greeting, "instructions", instructions.Raw)
	}
	return mcp.Modern, nil
}

// Modern reports the era that the process is spoken to in.
func (p *Peer) Modern() bool { return p.modern }

// Catalog asks the process for the lists that clients are given while it sleeps.
func (p *Peer) Catalog(ctx context.Context) (mcp.Catalog, error) {
	catalog := mcp.Catalog{Greeting: json.RawMessage(p.greeting), Lists: map[string]json.RawMessage{}}
	for _, kind := range []string{"tools", "prompts"} {
		if kind == "prompts" && !p.offers(kind) {
			continue
		}
		list, err := p.list(ctx, kind)
		refusal, refused := errors.AsType[*mcp.Error](err)
		switch {
		case err == nil:
			catalog.Lists[kind+"/list"] = json.RawMessage(list)
			if !p.offers(kind) { // some servers have tools and forget to say so
				catalog.Greeting = json.RawMessage(mcp.Set(p.greeting, "capabilities.tools", "{}"))
			}
		case refused && (!p.offers(kind) || kind == "prompts" && refusal.Code == mcp.CodeMethodNotFound):
			// It has none.
		default:
			return catalog, fmt.Errorf("%s/list: %w", kind, err)
		}
	}
	return catalog, nil
}

// list joins all pages of a list into its first.
func (p *Peer) list(ctx context.Context, kind string) (string, error) {
	var first, params string
	var items []string
	size := 0
	for page := 0; page < maxPages && size <= p.cfg.MaxMessage; page++ {
		result, err := p.request(ctx, kind+"/list", params)
		if err != nil {
			return "", err
		}
		first = cmp.Or(first, result)
		size += len(result)
		for _, item := range gjson.Get(result, kind).Array() {
			items = append(items, item.Raw)
		}
		cursor := gjson.Get(result, "nextCursor")
		if cursor.Str == "" && size <= p.cfg.MaxMessage {
			return mcp.Set(mcp.Delete(first, "nextCursor"), kind, "["+strings.Join(items, ",")+"]"), nil
		}
		params = `{"cursor":` + cursor.Raw + `}`
	}
	return "", fmt.Errorf("the list is longer than %d pages or %d MiB", maxPages, p.cfg.MaxMessage>>20)
}
