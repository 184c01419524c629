package definitions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is that of servers.NAME.KEY. Copying more for each key of a table would be slow.
const maxDepth = 3

// refuse puts the file's name and a key's line before a problem.
func (f File) refuse(problem error, key ...string) error {
	line, matched := 1, 0
	for _, p := range f.places() {
		n := 0
		for n < min(len(key), len(p.key)) && key[n] == p.key[n] {
			n++
		}
		if n > matched { // a key that is absent, or in an inline table, gets the line of what holds it
			line, matched = p.line, n
		}
	}
	return fmt.Errorf("%s:%d: %w", f.name, line, problem)
}

// place is where a table or a value begins.
type place struct {
	key  []string
	line int
}

func (f File) places() (places []place) {
	var (
		parser       unstable.Parser
		table        []string
		line, offset = 1, 0
	)
	parser.Reset([]byte(f.text))
	for parser.NextExpression() {
		var key []string
		e := parser.Expression()
		for parts := e.Key(); parts.Next(); {
			at := int(parts.Node().Raw.Offset)
			line += strings.Count(f.text[offset:at], "\n")
			offset = at
			key = append(key, string(parts.Node().Data))
		}
		if e.Kind == unstable.KeyValue {
			key = slices.Concat(table, key)
		} else {
			table = key[:min(len(key), maxDepth)]
		}
		places = append(places, place{key, line})
	}
	return places
}
