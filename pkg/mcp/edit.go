package mcp

import "strings"

// Each edit here copies a message once, however large it is.

// WithID returns the text of a request or response under another id.
func (m Message) WithID(id string) string {
	if m.ID == "" {
		return m.Raw
	}
	return splice(m.Raw, m.idAt, m.ID, id)
}

// splice replaces the old text at an offset.
func splice(raw string, at int, old, text string) string {
	return raw[:at] + text + raw[at+len(old):]
}

// withParam returns the text of a request that has one more parameter, given as "key":value.
func (m Message) withParam(pair string) string {
	switch m.Params {
	case "":
		at := max(0, strings.LastIndexByte(m.Raw, '}'))
		return splice(m.Raw, at, "", `,"params":{`+pair+"}")
	case "null":
		return splice(m.Raw, m.paramsAt, "null", "{"+pair+"}")
	}
	return splice(m.Raw, m.paramsAt, "{", "{"+pair+comma(m.Params))
}

// withResult replaces the beginning of a response's result.
func (m Message) withResult(old, text string) Message {
	edited := Message{Raw: splice(m.Raw, m.resultAt, old, text), idAt: m.idAt, resultAt: m.resultAt}
	edited.Error = strings.Clone(m.Error) // a part of the old text would keep all of it alive
	growth := len(text) - len(old)
	if m.idAt > m.resultAt {
		edited.idAt += growth
	}
	edited.ID = edited.Raw[edited.idAt:][:len(m.ID)]
	edited.Result = edited.Raw[m.resultAt:][:len(m.Result)+growth]
	return edited
}

// comma is what must follow a member that is put first in an object.
func comma(object string) string {
	if strings.HasPrefix(strings.TrimLeft(object[1:], " \t\r\n"), "}") {
		return ""
	}
	return ","
}

// without returns an object less some keys. Any other value gives an empty object.
func without(object string, drop func(key string) bool) string {
	return strings.Join(spansWithout(object, drop), "")
}

// spansWithout is without, in pieces that are not yet copied.
func spansWithout(object string, drop func(key string) bool) []string {
	spans, from := []string{"{"}, 0
	members(object, func(key, value string, at int) {
		if !drop(key) {
			if len(spans) > 1 {
				spans = append(spans, ",")
			}
			keyAt := from + strings.IndexByte(object[from:], '"')
			spans = append(spans, object[keyAt:at+len(value)])
		}
		from = at + len(value)
	})
	return append(spans, "}")
}
