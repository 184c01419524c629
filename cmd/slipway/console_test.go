package main

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/slipway-mcp/slipway/pkg/printable"
)

func TestOneLineFitsItsWidth(t *testing.T) {
	for text, want := range map[string]string{"\n one\ntwo": "one", "a\tb": "a b", "ééééé": "ééééé", "éééééé": "éééé…"} {
		if got := oneLine(text, 5); got != want {
			t.Errorf("oneLine(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzNoControlReachesTheTerminal(f *testing.F) {
	for _, seed := range []string{"\x1b\x1b[m[2J", "\u009b\x7f", "\xc2\x1b[m\x9b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var encoded strings.Builder
		var decoded string
		if err := json.NewEncoder(jsonWriter{&encoded}).Encode(text); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || utf8.ValidString(text) && decoded != text {
			t.Errorf("JSON gave back %q, %v", decoded, err)
		}
		if shown := printable.Text(text) + encoded.String(); strings.ContainsFunc(shown, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q holds a control character", shown)
		}
	})
}
