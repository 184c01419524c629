package builder

import (
	"slices"
	"strings"
)

const (
	tailBytes  = 16 << 10
	shownBytes = 2 << 10
	shownLines = 15
)

// tail keeps the end of a step's output.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(p), nil
}

// lastLines is as much of the output as belongs in an error. The rest is in the build log.
func lastLines(output string) string {
	output = strings.TrimSpace(output[max(0, len(output)-shownBytes):])
	lines := strings.Split(strings.ToValidUTF8(output, ""), "\n")
	return strings.Join(lines[max(0, len(lines)-shownLines):], "\n")
}

func containsAny(output string, signs ...string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
}
