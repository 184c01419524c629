package dashboard

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/printable"
)

// A schema is a stranger's, so what is made of it is bounded.
const (
	maxParameters = 100
	maxChoices    = 500
	maxReferences = 8
)

var (
	jsonInteger = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
)

// parameter is one of a tool's, with the field that asks for it.
type parameter struct {
	name string
	// kind is string, integer or number. Any other is typed as JSON, unless it has choices.
	kind string
	// choices has the JSON of each of the field's options.
	choices map[string]string
	field   input
}

// parametersOf reads an input schema, in its order. It is false if fields cannot stand for the schema.
func parametersOf(schema gjson.Result) (all []parameter, ok bool) {
	root := schema
	schema = resolveSchema(root, schema)
	required, seen := map[string]bool{}, map[string]bool{}
	for _, name := range schema.Get("required").Array() {
		required[name.Str] = true
	}
	properties := schema.Get("properties")
	if !properties.IsObject() {
		return nil, schema.Get("additionalProperties").Type == gjson.False
	}
	properties.ForEach(func(name, property gjson.Result) bool {
		if !seen[name.Str] {
			all = append(all, newParameter(name.Str, property, resolveSchema(root, property), required[name.Str]))
		}
		seen[name.Str] = true
		delete(required, name.Str)
		return len(all) <= maxParameters
	})
	return all, len(all) <= maxParameters && len(required) == 0
}

// resolveSchema looks through what generators wrap a type in: a local $ref, a lone allOf, or a union with null.
func resolveSchema(root, schema gjson.Result) gjson.Result {
	for range maxReferences {
		if pointer, local := strings.CutPrefix(schema.Get("$ref").Str, "#/"); local {
			schema = root
			for _, step := range strings.SplitN(pointer, "/", maxReferences) {
				schema = schema.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
			}
			continue
		}
		parts := slices.Concat(schema.Get("anyOf").Array(), schema.Get("oneOf").Array(), schema.Get("allOf").Array())
		parts = slices.DeleteFunc(parts, func(part gjson.Result) bool { return part.Get("type").Str == "null" })
		if len(parts) != 1 || schema.Get("type").Exists() {
			break
		}
		schema = parts[0]
	}
	return schema
}

func newParameter(name string, property, schema gjson.Result, required bool) parameter {
	p := parameter{name: name, kind: "JSON"}
	kinds := slices.DeleteFunc(schema.Get("type").Array(), func(kind gjson.Result) bool { return kind.Str == "null" })
	if len(kinds) == 1 {
		p.kind = kinds[0].Str
	}
	// An <input> would drop a text's newlines, and one for numbers would round a large one.
	p.field = input{name: "arg-" + url.QueryEscape(name), label: excerpt(name, 128), kind: "textarea", required: required}
	about, values := p.kind, schema.Get("enum").Array()
	switch p.kind {
	case "string":
	case "integer", "number":
		p.field.kind = "text"
	case "boolean":
		values = gjson.Parse("[true,false]").Array()
	case "array", "object":
		about += ", as JSON"
	default:
		about = "JSON"
	}
	spell := func(value gjson.Result) string { return value.Get("@ugly").Raw }
	if p.kind == "string" {
		spell = gjson.Result.String
	}
	if len(values) > 0 && len(values) <= maxChoices {
		spell = p.offer(values)
		about = strings.Replace(about, "JSON", "a choice", 1)
	}

	// An optional default is not sent: the server applies its own.
	preset := property.Get("default")
	if !preset.Exists() {
		preset = schema.Get("default")
	}
	text := ""
	if preset.Type != gjson.Null {
		text = spell(preset)
	}
	switch {
	case required:
		about = "Required, " + about
		p.field.value = text
	case text != "":
		p.field.placeholder = excerpt(text, 200)
		about = "Optional, " + about + "; by default " + p.field.placeholder
	default:
		about = "Optional, " + about
	}
	p.field.hint = strings.TrimSpace(about + ". " + excerpt(cmp.Or(property.Get("description").Str, schema.Get("description").Str), 2000))
	return p
}

// offer makes the field a choice, and returns how a value is spelled in it: as JSON, unless all are plain words.
func (p *parameter) offer(values []gjson.Result) (spell func(gjson.Result) string) {
	spell = gjson.Result.String
	if slices.ContainsFunc(values, func(v gjson.Result) bool {
		return v.Str == "" || v.Str != printable.Text(v.Str) || strings.Contains(v.Str, "\n")
	}) {
		spell = func(value gjson.Result) string { return printable.Text(value.Get("@ugly").Raw) }
	}
	p.choices, p.field.options = map[string]string{}, []string{""}
	for _, value := range values {
		p.choices[spell(value)] = value.Raw
		p.field.options = append(p.field.options, spell(value))
	}
	return spell
}

// encode returns the JSON of what was typed, or none if that was nothing. Numbers are never parsed, so they keep every digit.
func (p parameter) encode(text string) (string, error) {
	if p.kind != "string" && p.choices == nil {
		text = strings.TrimSpace(text)
	}
	var want string
	switch {
	case text == "" && p.field.required:
		want = "given"
	case text == "":
	case p.choices != nil:
		if text = p.choices[text]; text == "" {
			want = "one of its choices"
		}
	case p.kind == "string":
		text = mcp.JSON(text)
	case p.kind == "integer" && !jsonInteger.MatchString(text):
		want = "a whole number, such as 42"
	case p.kind == "number" && !jsonNumber.MatchString(text):
		want = "a number, such as 0.5"
	case !json.Valid([]byte(text)):
		want = `JSON, such as ["a", "b"], {"key": 1} or "text"`
	}
	if want != "" {
		return "", client.Errorf(client.Invalid, "the tool was not called: %s must be %s", p.field.label, want)
	}
	return text, nil
}

// argumentsOf makes a call's arguments from a form's fields.
func argumentsOf(parameters []parameter, typed func(field string) string) (string, error) {
	var pairs []string
	for _, p := range parameters {
		value, err := p.encode(typed(p.field.name))
		if err != nil {
			return "", err
		}
		if value != "" {
			pairs = append(pairs, mcp.JSON(p.name)+":"+value)
		}
	}
	return "{" + strings.Join(pairs, ",") + "}", nil
}
