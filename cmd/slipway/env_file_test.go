package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestEnvValuesAreReadAsWritten(t *testing.T) {
	for line, want := range map[string]string{
		`A=plain`:                  "plain",
		`  export A = two words  `: "two words",
		`A=pa$5word${B}`:           "pa$5word${B}",
		`A=b=c#d`:                  "b=c#d",
		`A=#fff`:                   "#fff",
		`A=x # one # two`:          "x",
		`A=`:                       "",
		`A= # to be filled in`:     "",
		`A=it's`:                   "it's",
		`A={"k": "v"}`:             `{"k": "v"}`,
		`A=voilà`:                  "voilà",
		`A=" x # y " # note`:       " x # y ",
		`A="say \"hi\""`:           `say "hi"`,
		`A="C:\path\\"`:            `C:\path\`,
		`A="one\ntwo \$"`:          "one\ntwo $",
		`A='one\n "$B"'`:           `one\n "$B"`,
		"A=\"one\r\ntwo\"":         "one\ntwo",
		"A=old\nA=new":             "new",
		"\uFEFF# keys\r\n\r\nA=1":  "1",
	} {
		env, err := deployment.ParseEnv(line + "\nZ=last")
		if err != nil || !maps.Equal(env, map[string]string{"A": want, "Z": "last"}) {
			t.Errorf("%s: got %q, %v; want %q", line, env, err, want)
		}
	}
}

func TestABadEnvFileNamesTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2\n":            "line 2",
		"A='x\ny'\n\nB=\"hunter2\n": "line 4",
		"A='hunter2' more":          "line 1",
		"MY KEY=hunter2":            "line 1",
		"\xff\xfeA\x00=\x00":        "not UTF-8",
		strings.Repeat("#", 5<<20):  "larger than 4 MiB",
	} {
		file := filepath.Join(t.TempDir(), "env")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readEnv(file, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheEnvFlagWinsOverTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(file, []byte("A=file\nB=file"), 0o600); err != nil {
		t.Fatal(err)
	}
	if env, err := readEnv(file, []string{"B='a=b', c"}); err != nil || !maps.Equal(env, map[string]string{"A": "file", "B": "'a=b', c"}) {
		t.Errorf("got %q, %v", env, err)
	}
	if _, err := readEnv("", []string{"hunter2"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a value with no name gave %v", err)
	}
}

func FuzzAnyQuotedValueComesBack(f *testing.F) {
	for _, seed := range []string{"", `a"b\`, "x # y\r\n", `\n$A'`, "A='"} {
		f.Add(seed)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = deployment.ParseEnv(value)
		env, err := deployment.ParseEnv(`A="` + quote.Replace(value) + `"`)
		if text := utf8.ValidString(value) && !strings.Contains(value, "\x00"); text != (err == nil) || text && env["A"] != value {
			t.Errorf("got %q, %v", env, err)
		}
	})
}
