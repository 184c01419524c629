package project

import (
	"slices"
	"strings"
)

// Assign stores a decoded TOML value in field, or says what it should have been.
func Assign(field, value any) (want string) {
	var ok bool
	switch field := field.(type) {
	case *bool:
		want = "true or false, without quotes"
		*field, ok = value.(bool)
	case *map[string]any:
		want = "a table, in single brackets"
		*field, ok = value.(map[string]any)
	case *[]string:
		want = `a list of strings, such as ["a", "b"]`
		*field, ok = asStrings(value)
	case *string:
		want = "a string in quotes"
		*field, ok = value.(string)
	case **string:
		*field = new("")
		return Assign(*field, value)
	}
	if ok {
		return ""
	}
	return want
}

func asStrings(value any) ([]string, bool) {
	items, ok := value.([]any)
	var texts []string
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, ok
}

// Nearest returns the key that a word most likely is a misspelling of.
func Nearest(word string, keys []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	return slices.MinFunc(keys, func(a, b string) int { return editDistance(word, a) - editDistance(word, b) })
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
