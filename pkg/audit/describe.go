package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	withheld   = "(withheld)"
	maxItems   = 100
	maxDetails = 32 << 10
)

// public lists the fields whose text is known to be no secret. Any other field, such as one that a
// request gains later, is recorded as having been given, and no more.
func public(field string) bool {
	return slices.Contains(strings.Fields(`
		name member role scope server servers expires username team groups admin_groups person made
		kind owner repo ref dir tree path package version command extras url
		unset auto_deploy hidden_tools purge discard-data egress set add remove team_keys member_keys`), field)
}

// Describe says what a request asks for, with no secret's value in it.
func Describe(request any) map[string]any {
	var fields map[string]any
	text, err := json.Marshal(request)
	if err != nil || json.Unmarshal(text, &fields) != nil || fields == nil {
		return map[string]any{}
	}
	details := describeFields(fields)
	if text, _ := json.Marshal(details); len(text) > maxDetails {
		return map[string]any{"fields": names(fields)}
	}
	return details
}

func describeFields(fields map[string]any) map[string]any {
	details := map[string]any{}
	for field, value := range fields {
		// The keys of any other object may be a user's, and so happen to be those of public fields.
		if source, ok := value.(map[string]any); ok && field == "source" {
			details[field] = describeFields(source)
		} else if value != nil && value != "" {
			details[cut(field, maxName)] = describe(value, public(field))
		}
	}
	return details
}

func describe(value any, shown bool) any {
	switch value := value.(type) {
	case string:
		if !shown {
			return withheld
		}
		return cut(withoutCredentials(value), maxName)
	case map[string]any:
		return names(value)
	case []any:
		if !shown {
			return fmt.Sprintf("(%d withheld)", len(value))
		}
		items := []any{}
		for _, item := range value {
			items = append(items, describe(item, true))
		}
		return items
	}
	return value
}

func names(fields map[string]any) []string {
	list := slices.Sorted(maps.Keys(fields))
	if len(list) > maxItems {
		list = append(list[:maxItems], "…")
	}
	for i, name := range list {
		list[i] = cut(name, maxName)
	}
	return list
}

func withoutCredentials(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return withheld
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}
