package definitions_test

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/slipway-mcp/slipway/pkg/definitions"
)

const tidy = `# For slipway apply. Secrets are named here, and set with slipway secret set.
team = "default"

[servers."docs.v2"]
source = "https://mcp.example.com/mcp"
secrets = ["Authorization"]

[servers.weather]
source = "github:acme/weather"
ref = "v2"
dir = "packages/mcp"
egress = ["*.example.org", "api.example.com:443"]
args = ["--title", "Météo \"1\"\u000A\u00A0"]
shared = true
auto_deploy = "checks"
hidden_tools = ["reset"]
secrets = ["A", "B"]

[end] # stays last, to show that the file is whole
`

func parse(t *testing.T, text string) definitions.File {
	t.Helper()
	f, err := definitions.Parse("f.toml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(tidy)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"tidy":     tidy,
		"BOM":      "\uFEFF" + tidy,
		"CRLF":     strings.ReplaceAll(tidy, "\n", "\r\n"),
		"UTF-16":   string(wide),
		"no-break": strings.ReplaceAll(tidy, " = ", "\u00a0= "),
		"respelt": strings.NewReplacer(`"github:acme/weather"`, `'acme/weather#v2'`, `ref = "v2"`, "", `"packages/mcp"`, `'.\packages\mcp\'`,
			`["A", "B"]`, `["B", "A", "B"]`, "Authorization", "authorization", "api.example", "API.example").Replace(tidy),
	} {
		if got := parse(t, text).String(); got != tidy {
			t.Errorf("%s gave\n%s", name, got)
		}
	}
}

func TestAFileCutAnywhereIsRefused(t *testing.T) {
	for size := range strings.Index(tidy, "[end]") + len("[end]") {
		if _, err := definitions.Parse("f.toml", strings.NewReader(tidy[:size])); err == nil {
			t.Errorf("its first %d bytes passed", size)
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const repo = "source = 'a/b'\n"
	for body, want := range map[string]string{
		repo + "hiden_tools = []":                   `f.toml:5: "hiden_tools" is not a key here; the nearest is hidden_tools`,
		repo + "shared = 'true'":                    "f.toml:5: shared must be true or false",
		repo + "args = '-v'":                        "f.toml:5: args must be a list",
		repo + repo:                                 "f.toml:5: not valid TOML",
		repo + "member_keys = ['A']\nshared = true": "f.toml:5: a shared server has one process",
		repo + "egress = []":                        "f.toml:5: an empty egress",
		repo + "egress = ['none', 'public']":        "f.toml:5: none cannot stand",
		repo + "auto_deploy = 'on'":                 `f.toml:5: "on" is not a mode`,
		repo + "dir = '../x'":                       `f.toml:5: "../x" is not a folder inside`,
		repo + "secrets = ['KEY=hush']":             "f.toml:5: list names alone",
		repo + "secrets = ['PATH']":                 "f.toml:5: PATH cannot be set",
		repo + "[servers.x.env]\nKEY = 'hush'":      "f.toml:5: env is not a key",
		repo + "[server.y]":                         `f.toml:5: "server" is not a key here; the nearest is servers`,
		repo + "[servers.Y]":                        `f.toml:5: "Y" is not a valid name`,
		"ref = 'v1'":                                "f.toml:3: a server needs a source",
		"source = 'a/b#v1'\nref = 'v2'":             "f.toml:5: the source names another ref",
		"source = 'npm:x'\nref = 'v2'":              "f.toml:5: a package or a remote server has no refs",
		"source = 'https://example.com/m?key=hush'": "f.toml:4: a URL's user and query are secrets",
		"source = '/home/x'":                        "f.toml:4: a folder or an archive must lie within",
		`source = 'C:\x'`:                           "f.toml:4: a folder or an archive must lie within",
		"source = './x/../../y'":                    "f.toml:4: a folder or an archive must lie within",
		"a = {" + strings.Repeat("b=1,", 20_000):    "f.toml is over the limit",
		strings.Repeat("\n", 20_000):                "f.toml is over the limit",
		strings.Repeat(" ", definitions.MaxSize):    "f.toml is over the limit",
	} {
		_, err := definitions.Parse("f.toml", strings.NewReader("[servers.a]\n"+repo+"[servers.x]\n"+body+"\n[end]\n"))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.60q gave %v, want %s", body, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(tidy)
	f.Add("servers = {a = {source = './a', dir = 'b'}, b.source = 'pypi:b[c]>1'}\n[end]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := definitions.Parse("f.toml", strings.NewReader(text))
		if err != nil {
			return
		}
		if again := parse(t, file.String()); !reflect.DeepEqual(again.Servers, file.Servers) {
			t.Errorf("%+v was read back as %+v", file.Servers, again.Servers)
		}
	})
}
