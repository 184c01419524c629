// Package printable makes text from a repository or a server safe to show, in a terminal or on a page.
package printable

import (
	"regexp"
	"strings"
)

// Colours and cursor moves go whole; of any other sequence, only text is left.
var controls = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// IsBare is a quick test for text that has nothing to take out or escape, as most has not.
func IsBare[T string | []byte](text T) bool {
	for i := range len(text) {
		if b := text[i]; b > '~' || b < ' ' && b != '\n' && b != '\t' {
			return false
		}
	}
	return true
}

// Text drops control characters, but for tabs and newlines, and what reverses text.
func Text(text string) string {
	if IsBare(text) {
		return text
	}
	return controls.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
}
