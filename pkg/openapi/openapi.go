// Package openapi writes the API's OpenAPI 3.1 description from its routes and their Go types.
package openapi

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// The API's media types.
const (
	JSON   = "application/json"
	Events = "application/x-ndjson"
	Binary = "application/octet-stream"
)

// Content is what a request or a reply holds. The zero value is nothing.
type Content struct {
	Media string
	Type  reflect.Type // of the JSON, or of each line of it
}

// Shape is what an operation takes and gives.
type Shape struct {
	Query       reflect.Type
	Body, Reply Content
	Open        bool // it takes no token
}

// Operation is one route. Its name, such as "List servers", also gives its id, which generated clients depend on.
type Operation struct {
	Method, Path, Name string
	Shape
}

type object = map[string]any

var pathParameter = regexp.MustCompile(`{(\w+)}`)

// Describe returns the description of some operations, as JSON.
func Describe(operations []Operation) ([]byte, error) {
	s := schemas{defined: object{}, types: map[string]reflect.Type{}}
	paths := map[string]object{}
	for _, o := range operations {
		if paths[o.Path] == nil {
			paths[o.Path] = object{}
		}
		paths[o.Path][strings.ToLower(o.Method)] = s.operation(o)
	}
	failure := reflect.TypeFor[struct {
		Error client.Error `json:"error"`
	}]()
	return json.MarshalIndent(object{
		"openapi": "3.1.0",
		"info": object{
			"title": "slipway", "version": "1",
			"description": "Deploy and run MCP servers. The manual's page on the API explains paging, streams and the codes of errors.",
		},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Error": object{"description": "An error. Its code is stable; its message is not.", "content": s.content(Content{JSON, failure})}},
			"schemas":         s.defined,
		},
	}, "", "  ")
}

func (s schemas) operation(o Operation) object {
	success := object{"description": "Success.", "content": s.content(o.Reply)}
	if o.Reply.Media == Events {
		success["description"] = "A stream, each line of which has this schema."
	}
	described := object{
		"operationId": identifier(o.Name), "summary": o.Name, "parameters": s.parameters(o),
		"responses": object{"200": success, "default": object{"$ref": "#/components/responses/Error"}},
	}
	if o.Body.Media != "" {
		described["requestBody"] = object{"required": true, "content": s.content(o.Body)}
	}
	if o.Open {
		described["security"] = []object{}
	}
	return described
}

func (s schemas) parameters(o Operation) []object {
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(o.Path, -1) {
		schema := object{"type": "string"}
		if match[1] == "number" {
			schema["type"] = "integer"
		}
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": schema})
	}
	if o.Query == nil {
		return parameters
	}
	for name, field := range client.Parameters(o.Query) {
		parameter := object{"name": name, "in": "query", "schema": s.of(field.Type)}
		if doc := field.Tag.Get("doc"); doc != "" {
			parameter["description"] = doc
		}
		parameters = append(parameters, parameter)
	}
	return parameters
}

func (s schemas) content(c Content) object {
	if c.Type == nil {
		return object{c.Media: object{}}
	}
	return object{c.Media: object{"schema": s.of(c.Type)}}
}

// identifier turns "List servers" into listServers.
func identifier(name string) string {
	words := strings.Fields(name)
	id := strings.ToLower(words[0])
	for _, word := range words[1:] {
		id += capital(word)
	}
	return id
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
