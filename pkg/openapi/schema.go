package openapi

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// schemas holds those of named structs, to which all others refer.
type schemas struct {
	defined object
	types   map[string]reflect.Type
}

// of returns the schema of what encoding/json makes of a type.
func (s schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return object{}
	case reflect.TypeFor[client.Code]():
		return object{"type": "string", "enum": client.Codes()}
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return s.of(t.Elem())
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case t.Kind() == reflect.Struct && t.Name() == "":
		return s.fields(t)
	case t.Kind() == reflect.Struct:
		return s.refer(t)
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case zero.CanInt(), zero.CanUint():
		return object{"type": "integer"}
	case zero.CanFloat():
		return object{"type": "number"}
	}
	return object{"type": "string"}
}

func (s schemas) refer(t reflect.Type) object {
	name := t.Name()
	if generic, of, is := strings.Cut(strings.TrimSuffix(name, "]"), "["); is { // Page[client.Server] is ServerPage
		name = strings.TrimPrefix(path.Ext(of), ".") + generic
	}
	if other := s.types[name]; other != nil && other != t {
		name = capital(path.Base(t.PkgPath())) + name
	}
	if s.types[name] == nil {
		s.types[name] = t
		s.defined[name] = s.fields(t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s schemas) fields(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		name = cmp.Or(name, field.Name)
		properties[name] = s.of(field.Type)
		if strings.Contains(options, "omit") {
			continue
		}
		required = append(required, name)
		if kind := field.Type.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
			properties[name] = object{"anyOf": []any{properties[name], object{"type": "null"}}}
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}
