package deployment

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// maxChanges bounds each list of names, and so a deployment's record.
const maxChanges = 25

// Tool is what a model is told about a tool, decoded so that the order of keys is lost.
type Tool struct {
	Name         string `json:"name"`
	Description  any    `json:"description"`
	InputSchema  any    `json:"inputSchema"`
	OutputSchema any    `json:"outputSchema"`
}

// ToolChanges is what a deployment changed for the model, by the tools' names.
type ToolChanges struct {
	Added       []string `json:"added,omitempty"`
	Removed     []string `json:"removed,omitempty"`
	Schema      []string `json:"schema,omitempty"`
	Description []string `json:"description,omitempty"`
	More        int      `json:"more,omitempty"` // changes that the lists had no room for
}

// CompareTools says how one list of tools became another.
func CompareTools(before, after []Tool) ToolChanges {
	var c ToolChanges
	note := func(list *[]string, name string) {
		if len(*list) == maxChanges {
			c.More++
			return
		}
		printable := strings.Join(strings.FieldsFunc(name, unicode.IsControl), " ")
		*list = append(*list, fmt.Sprintf("%.*s", maxToolName, printable))
	}
	was, is := byName(before), byName(after)
	for _, name := range slices.Sorted(maps.Keys(is)) {
		old, existed := was[name]
		if !existed {
			note(&c.Added, name)
			continue
		}
		if !reflect.DeepEqual(old.InputSchema, is[name].InputSchema) || !reflect.DeepEqual(old.OutputSchema, is[name].OutputSchema) {
			note(&c.Schema, name)
		}
		if !reflect.DeepEqual(old.Description, is[name].Description) {
			note(&c.Description, name)
		}
		delete(was, name)
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		note(&c.Removed, name)
	}
	return c
}

func byName(tools []Tool) map[string]Tool {
	named := map[string]Tool{}
	for _, tool := range tools {
		named[tool.Name] = tool
	}
	return named
}

// String is one line, which is empty if nothing changed.
func (c ToolChanges) String() string {
	var parts []string
	add := func(words string, names []string) {
		if len(names) > 0 {
			parts = append(parts, words+" "+strings.Join(names, ", "))
		}
	}
	add("added", c.Added)
	add("removed", c.Removed)
	add("new schema for", c.Schema)
	add("new description for", c.Description)
	if c.More > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", c.More))
	}
	return strings.Join(parts, "; ")
}
