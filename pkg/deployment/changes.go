package deployment

import "strings"

// ToolChanges is what a deployment changed for the model, by the tools' names.
type ToolChanges struct {
	Added       []string `json:"added,omitempty"`
	Removed     []string `json:"removed,omitempty"`
	Schema      []string `json:"schema,omitempty"`
	Description []string `json:"description,omitempty"`
}

// String is one line, which is empty if nothing changed.
func (c ToolChanges) String() string {
	var parts []string
	for i, names := range [][]string{c.Added, c.Removed, c.Schema, c.Description} {
		if len(names) > 0 {
			parts = append(parts, []string{"added ", "removed ", "new schema for ", "new description for "}[i]+strings.Join(names, ", "))
		}
	}
	return strings.Join(parts, "; ")
}
