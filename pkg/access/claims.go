package access

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const maxDerivedName = 40

var notInName = regexp.MustCompile(`[^a-z0-9._]+`)

// claims is what a provider says in a token.
type claims map[string]any

// find prefers a whole name to a path, since some providers name claims by URL.
func (c claims) find(name string) any {
	if value, has := c[name]; has {
		return value
	}
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[first].(map[string]any); ok {
		return claims(inner).find(rest)
	}
	return nil
}

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// list takes a lone string as a list of one.
func (c claims) list(name string) (list []string) {
	switch value := c.find(name).(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			if text, ok := item.(string); ok {
				list = append(list, text)
			}
		}
	}
	return list
}

// grants also takes mcp for api://app/mcp, since Entra drops the prefix that it was asked with.
func (c claims) grants(scope string) bool {
	granted := strings.Fields(strings.Join(append(c.list("scope"), c.list("scp")...), " "))
	return slices.Contains(granted, scope) ||
		strings.Contains(scope, "://") && slices.Contains(granted, scope[strings.LastIndex(scope, "/")+1:])
}

// identifies reports whether these are plainly an ID token's. Any other ID token fails for want of a scope.
func (c claims) identifies() bool {
	return c["at_hash"] != nil || c.text("typ") == "ID" || c.text("token_use") == "id" ||
		c["scope"] == nil && c["scp"] == nil && c["client_id"] == nil
}

// name is only a label: people can often choose what it is made from.
func (c claims) name() string {
	name, _, _ := strings.Cut(cmp.Or(c.text("preferred_username"), c.text("email"), c.text("sub")), "@")
	name = strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-._")
	return cmp.Or(name[:min(len(name), maxDerivedName)], "member")
}
