package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/services/control"
)

type describedReply struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

// description is the API's, with its schemas where a validator of plain JSON Schema looks for them.
type description struct {
	Paths      map[string]map[string]struct{ Responses map[string]describedReply }
	Components struct {
		Responses map[string]describedReply
		Schemas   map[string]*jsonschema.Schema
	}
	resolved map[*jsonschema.Schema]*jsonschema.Resolved
}

func readDescription() *description {
	d := &description{resolved: map[*jsonschema.Schema]*jsonschema.Resolved{}}
	sure(0, json.Unmarshal(bytes.ReplaceAll(sure(control.OpenAPI()), []byte("#/components/schemas/"), []byte("#/$defs/")), d))
	return d
}

// checkDescribed holds the routes under /api/ and the description's operations to be the same.
func (f *firm) checkDescribed() {
	var described []string
	for path, operations := range f.description.Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	served := slices.DeleteFunc(f.patterns(), func(pattern string) bool { return !strings.Contains(pattern, "/api/") })
	slices.Sort(served)
	if slices.Sort(described); !slices.Equal(served, described) {
		f.Errorf("the API serves\n%q\nbut describes\n%q", served, described)
	}
}

// checkReply holds a reply to the description. Only JSON comes with its text.
func (f *firm) checkReply(route string, response *http.Response, text string) {
	route, _, _ = strings.Cut(route, "?")
	method, path, _ := strings.Cut(route, " ")
	d, media := f.description, response.Header.Get("Content-Type")
	if !strings.HasPrefix(path, "/api/") {
		return
	}
	reply, succeeded := d.Paths[path][strings.ToLower(method)].Responses[strconv.Itoa(response.StatusCode)]
	if !succeeded {
		reply = d.Components.Responses["Error"]
		var event client.Event
		if json.Unmarshal([]byte(text), &event) != nil || event.Error == nil || event.Error.Code.Status() != response.StatusCode {
			f.Errorf("%s: %s is not an error of the status %d", route, text, response.StatusCode)
		}
	}
	content, described := reply.Content[media]
	if !described {
		f.Errorf("%s: a reply of the type %q is not described", route, media)
	} else if media == "application/json" {
		if d.resolved[content.Schema] == nil {
			d.resolved[content.Schema] = sure((&jsonschema.Schema{Defs: d.Components.Schemas, AllOf: []*jsonschema.Schema{content.Schema}}).Resolve(nil))
		}
		var value any
		sure(0, json.Unmarshal([]byte(text), &value))
		if err := d.resolved[content.Schema].Validate(value); err != nil {
			f.Errorf("%s: %s is not as described: %v", route, text, err)
		}
	}
}

func (f *firm) walkWrongRequests() {
	for route, want := range map[string]int{
		"GET /api/": 404, "GET /api/v2/teams": 404, "POST /api/v1/nothing": 404, "GET /api/v1/teams/{team}/servers/": 404,
		"PATCH /api/v1/teams": 405, "GET /api/v1/sign-in": 405, "POST /api/v1/openapi.json": 405,
		"GET /api/v1/teams?limit=1001": 400, "GET /api/v1/teams?limit=-1": 400, "GET /api/v1/teams?limit=ten": 400, "GET /api/v1/teams?cursor=e30": 400,
		"GET /api/v1/teams/{team}/audit/records?cursor=IiI":       400,
		"GET /api/v1/teams/{team}/servers/{server}/logs?tail=-1":  400,
		"GET /api/v1/teams/{team}/servers/{server}/deployments/x": 400,
		"GET /api/v1/teams/{team}/servers/{server}/deployments/2": 404,
	} {
		if status, reply := f.send(operator, route, ""); status != want {
			f.Errorf("%s: got %d %s, want %d", route, status, reply, want)
		}
	}
}
