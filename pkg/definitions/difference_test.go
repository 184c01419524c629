package definitions_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/definitions"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func drawSource(t *rapid.T) deployment.Source {
	pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "part") }
	dir, command := pick("", ".", "a", "a b/é#?%"), pick("", "serve")
	return rapid.SampledFrom([]deployment.Source{
		{Kind: deployment.GitHub, Owner: "Acme", Repo: pick("x", "x.zip"), Ref: pick("", "v1", "a/b#c"), Dir: dir, Command: command},
		{Kind: deployment.GitHub, Owner: "acme", Repo: "x", Tree: pick("main", "a/b c/#?%@"), Dir: dir},
		{Kind: deployment.Upload, Path: pick("", "/home/x", "./x"), Upload: "stored", Digest: pick("", "d"), Dir: dir, Command: command},
		{Kind: deployment.NPM, Package: pick("x", "@a/x"), Version: pick("", "next", ">=1 <2"), Command: command},
		{Kind: deployment.PyPI, Package: "A_b", Version: pick("", "==1", ">1,<2"), Extras: pick("", "a,b"), With: pick("", "mcp<2 a[b]")},
		{Kind: deployment.Remote, URL: pick("https://example.com", "http://example.com:81/a%20b")},
	}).Draw(t, "source")
}

func drawServer(t *rapid.T, name string) definitions.Current {
	some := func(values ...string) []string {
		return rapid.SliceOfDistinct(rapid.SampledFrom(values), rapid.ID).Draw(t, "list")
	}
	s := client.Server{
		Name: name, Source: drawSource(t), Shared: rapid.Bool().Draw(t, "shared"),
		Env: some("A", "B"), TeamKeys: some("C"), MemberKeys: some("D", "E"), Hidden: some("a", `"b\`, "\u202e"),
	}
	if s.Source.Kind != deployment.Remote {
		s.Args = rapid.SliceOfN(rapid.StringMatching(`[^\x00]*`), 0, 8).Draw(t, "args")
	}
	s.Shared = s.Shared && len(s.MemberKeys) == 0
	s.AutoDeploy.Chosen = rapid.SampledFrom([]deployment.AutoDeploy{"", deployment.Off, deployment.OnChecks}).Draw(t, "mode")
	rules := rapid.SampledFrom([][]string{{"public"}, {"none"}, {"*.example.com:443", "db.corp:5432"}, {"db.corp:1", "public"}})
	return definitions.Current{Server: s, Egress: rules.Draw(t, "egress")}
}

func TestAnExportReadsBackAndChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		team := definitions.Team{Name: "default"}
		for i := range rapid.IntRange(0, 4).Draw(t, "servers") {
			team.Servers = append(team.Servers, drawServer(t, fmt.Sprint(i)+rapid.StringMatching(`[a-z._-]{0,4}`).Draw(t, "name")))
		}
		exported := definitions.Export(team.Name, team.Servers)
		read, err := definitions.Parse("f.toml", strings.NewReader(exported.String()))
		if err != nil || !reflect.DeepEqual(read.Servers, exported.Servers) {
			t.Fatalf("%s\nwas read as %+v, %v", exported, read.Servers, err)
		}
		changes, err := read.Compare(team, definitions.Options{Prune: true}) // with no Inspect, a look at the disk would panic
		if err != nil || len(changes) != len(team.Servers) {
			t.Fatalf("got %d changes, %v", len(changes), err)
		}
		for _, c := range changes {
			if want := (definitions.Change{Name: c.Name, Action: definitions.Unchanged, Differences: []definitions.Difference{}}); !reflect.DeepEqual(c, want) {
				t.Fatalf("%s\ngave %+v", exported, c)
			}
		}
	})
}

func TestEachDifferenceMakesTheLeastRequest(t *testing.T) {
	team := definitions.Team{Name: "default", Secrets: []string{"T"}, KnowsSecrets: true, Servers: []definitions.Current{{Egress: []string{"db.corp:1"}, Server: client.Server{
		Name: "x", Env: []string{"A"}, Args: []string{"-v"},
		Source: deployment.Source{Kind: deployment.GitHub, Owner: "acme", Repo: "x", Ref: "a/b", Dir: "c"},
	}}}}
	const same = "[servers.x]\nsource = 'acme/x#a/b'\ndir = 'c'\nargs = ['-v']\nsecrets = ['A']\negress = ['db.corp:1']\n[end]"
	prune, replace := definitions.Options{Prune: true}, definitions.Options{Replace: true}
	for _, tc := range []struct {
		from, to string
		options  definitions.Options
		want     string
	}{
		{"acme/x", "ACME/X", prune, "unchanged [] [] [] null null"},
		{"'acme/x#a/b'\ndir = 'c'", "'github.com/acme/x/tree/a/b/c'", prune, "unchanged [] [] [] null null"},
		{"['A']", "['B']", replace, "unchanged [B] [A] [] null null"},
		{"['A']", "['B']", prune, `configure [B] [] [] {"unset":["A"]} null`},
		{"args = ['-v']", "team_keys = ['T']", prune, `configure [] [] [] {"args":[],"team_keys":["T"]} null`},
		{"egress = ['db.corp:1']", "", prune, "configure [] [] [public] null null"},
		{"#a/b'\ndir = 'c'", "'\nshared = true", replace, `deploy [] [] [] null {"name":"x","source":{"kind":"github","owner":"acme","repo":"x"},` +
			`"egress":["db.corp:1"],"exact":true,"settings":{"shared":true}}`},
		{"acme/x", "acme/y", prune, "f.toml:2: x comes from acme/x#a/b (c), and acme/y#a/b (c) would inherit"},
		{"acme/x", "acme/y", replace, "f.toml:6: db.corp:1 is private"},
		{"'db.corp:1'", "'db.corp:1', 'db.corp:2'", prune, "f.toml:6: db.corp:2 is private"},
		{"args = ['-v']", "team_keys = ['U']", prune, "f.toml:4: the team has no secret U"},
		{"acme/x#a/b", "upload", replace, `f.toml:2: "upload" keeps the code`},
		{"[servers.x]", "team = 'other'\n[servers.x]", prune, `f.toml:1: this file is for the team "other"`},
		{same, "[end]", prune, "f.toml has no servers"},
		{same, "[end]", replace, "unlisted"},
	} {
		changes, err := parse(t, strings.Replace(same, tc.from, tc.to, 1)).Compare(team, tc.options)
		got := fmt.Sprint(err)
		if err == nil {
			c := changes[0]
			configure, _ := json.Marshal(c.Configure)
			deploy, _ := json.Marshal(c.Deploy)
			got = fmt.Sprintf("%s %s %s %s %s %s", c.Action, c.Missing, c.Kept, c.Egress, configure, deploy)
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%q for %q gave\n%s, want\n%s", tc.to, tc.from, got, tc.want)
		}
	}
}
