package mcp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Protocol versions: the modern one, the newest legacy one, and the only one with batches.
const (
	Modern   = "2026-07-28"
	Legacy   = "2025-11-25"
	Batching = "2025-03-26"
)

// Versions lists every version that clients may use, newest first.
func Versions() []string { return []string{Modern, Legacy, "2025-06-18", Batching, "2024-11-05"} }

// IsLegacy reports whether a version is a known one with a handshake.
func IsLegacy(version string) bool { return slices.Contains(Versions()[1:], version) }

// Paths of the modern era's keys, below params or result.
const (
	prefix           = "io.modelcontextprotocol/"
	meta             = `_meta.io\.modelcontextprotocol/`
	MetaVersion      = meta + "protocolVersion"
	MetaCapabilities = meta + "clientCapabilities"
	MetaClientInfo   = meta + "clientInfo"
	MetaLogLevel     = meta + "logLevel"
	MetaServerInfo   = meta + "serverInfo"
	MetaSubscription = meta + "subscriptionId"
)

// Methods that slipway acts on in more than one place.
const (
	Initialize       = "initialize"
	Discover         = "server/discover"
	ListTools        = "tools/list"
	CallTool         = "tools/call"
	ListPrompts      = "prompts/list"
	GetPrompt        = "prompts/get"
	ReadResource     = "resources/read"
	Subscribe        = "resources/subscribe"
	Unsubscribe      = "resources/unsubscribe"
	SetLevel         = "logging/setLevel"
	Listen           = "subscriptions/listen"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	Cancelled        = "notifications/cancelled"
	ResourceUpdated  = "notifications/resources/updated"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
)

// Implementation is how slipway introduces itself.
const Implementation = `{"name":"slipway","version":"1"}`

// ModernRequest gives a legacy client's request what the modern era says in each one.
func ModernRequest(raw string, c Client) string {
	fields := `"` + prefix + `protocolVersion":"` + Modern +
		`","` + prefix + `clientCapabilities":` + cmp.Or(oneLine(Text(c.Capabilities)), "{}") +
		`,"` + prefix + `clientInfo":` + cmp.Or(oneLine(Text(c.Info)), Implementation)
	if c.LogLevel != "" {
		fields += `,"` + prefix + `logLevel":` + JSON(c.LogLevel)
	}
	m := Trusted(raw)
	old, at := member(m.Params, "_meta")
	if old == "" {
		return m.withParam(`"_meta":{` + fields + "}")
	}
	others := without(old, func(key string) bool {
		if key == prefix+"logLevel" {
			return c.LogLevel != "" // or else the request's own stands
		}
		return inHandshake(key)
	})
	return splice(raw, m.paramsAt+at, old, "{"+fields+comma(others)+others[1:])
}

// LegacyRequest takes from a modern client's request what the legacy era says in its handshake.
func LegacyRequest(m Message) Message {
	old, at := member(m.Params, "_meta")
	if !strings.HasPrefix(old, "{") {
		return m
	}
	if others := without(old, inHandshake); others != "{}" {
		return Trusted(splice(m.Raw, m.paramsAt+at, old, others))
	}
	params := spansWithout(m.Params, func(key string) bool { return key == "_meta" })
	before, after := m.Raw[:m.paramsAt], m.Raw[m.paramsAt+len(m.Params):]
	return Trusted(strings.Join(slices.Concat([]string{before}, params, []string{after}), ""))
}

func inHandshake(key string) bool {
	name, ok := strings.CutPrefix(key, prefix)
	return ok && (name == "protocolVersion" || name == "clientCapabilities" || name == "clientInfo" || name == "logLevel")
}

// ModernResponse gives a legacy response to a method the fields and codes that modern clients need.
func ModernResponse(m Message, method string) Message {
	if m.failed() {
		switch code := gjson.Get(m.Error, "code").Int(); {
		case code == codeResourceNotFound, code == CodeMethodNotFound && method == CallTool: // some say so of an unknown tool
			return Trusted(Set(m.Raw, "error.code", JSON(CodeInvalidParams)))
		case code == codeURLElicitation:
			return Trusted(Set(m.Raw, "error.code", JSON(CodeInternal)))
		}
		return m
	}
	if m.Result == "null" { // how some servers spell an empty result
		m = m.withResult("null", "{}")
	}
	missing := []string{`"resultType":"complete"`}
	switch method {
	case Discover, ListTools, ListPrompts, "resources/list", "resources/templates/list", ReadResource:
		missing = append(missing, `"ttlMs":0`, `"cacheScope":"private"`)
	}
	members(m.Result, func(key, _ string, _ int) {
		missing = slices.DeleteFunc(missing, func(field string) bool {
			name, _, _ := strings.Cut(field[1:], `"`)
			return name == key
		})
	})
	if len(missing) == 0 || !strings.HasPrefix(m.Result, "{") {
		return m
	}
	return m.withResult("{", "{"+strings.Join(missing, ",")+comma(m.Result))
}

// TakesInput reports whether a modern server may answer a method with input_required.
func TakesInput(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource
}
