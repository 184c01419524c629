package printable

import "testing"

func TestTextKeepsWordsAndDropsControls(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[31mred\x1b[0m":    "red",
		"\x1b]0;title\a":        "]0;title",
		"over\rwrite\b":         "overwrite",
		"\u009b2J":              "2J",
		"\x9b2J":                "\uFFFD2J",
		"\u202etxt.exe":         "txt.exe",
		"two\tcolumns\nünï 🙂\n": "two\tcolumns\nünï 🙂\n",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
