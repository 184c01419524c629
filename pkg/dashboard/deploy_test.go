package dashboard

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestAWaterfallPlacesEachPhaseAfterTheLast(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	d := client.Deployment{State: deployment.Building, Phases: []deployment.Phase{
		{State: deployment.Queued, Start: at(1)}, // by a clock that is ahead
		{State: deployment.Fetching, Start: at(0)},
		{State: deployment.Building, Start: at(30)},
	}}
	want := []phaseBar{
		{deployment.Queued, "done", "0.0%", "0.6%", "0 ms"},
		{deployment.Fetching, "done", "0.0%", "30.4%", "30.0 s"},
		{deployment.Building, "busy", "29.8%", "70.2%", "1 min 10 s"},
	}
	if bars, total := waterfallOf(d, at(100)); !slices.Equal(bars, want) || total != "1 min 40 s" {
		t.Errorf("under way: %v, in %s", bars, total)
	}
	d.State, d.Phases, want[2].tone = deployment.Failed, append(d.Phases, deployment.Phase{State: deployment.Failed, Start: at(100)}), "failed"
	if bars, _ := waterfallOf(d, at(999)); !slices.Equal(bars, want) {
		t.Errorf("failed: %v", bars)
	}
}

func TestASourceIsSentBackWithoutItsSecret(t *testing.T) {
	for pasted, want := range map[string]string{
		"acme/tools":                    "acme/tools",
		"npm:@acme/tools@2":             "npm:@acme/tools@2",
		"git@github.com:acme/tools.git": "git@github.com:acme/tools.git",
		"https://mcp.invalid/mcp":       "https://mcp.invalid/mcp",

		"https://github.com/acme/tools/tree/main/a?token=secret": "https://github.com/acme/tools/tree/main/a",
		"git+https://secret@github.com/a/b@v1#subdirectory=c":    "git+https://github.com/a/b@v1#subdirectory=c",
		"https://mcp.invalid/mcp?key=secret":                     "",
		"https://me:secret@mcp.invalid/mcp":                      "",
		"htps:/me:secret@mcp.invalid":                            "",
	} {
		if got := withoutSecret(pasted); got != want {
			t.Errorf("%s came back as %q, want %q", pasted, got, want)
		}
	}
}

func TestEveryRewordedPhraseIsOneThatThePlatformSays(t *testing.T) {
	var source strings.Builder
	repository := os.DirFS("../..")
	for _, top := range []string{"pkg", "services"} {
		err := fs.WalkDir(repository, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "pkg/dashboard/") {
				return err
			}
			text, err := fs.ReadFile(repository, name)
			source.Write(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for pair := range slices.Chunk(browserWords(), 2) {
		if !strings.Contains(source.String(), pair[0]) {
			t.Errorf("nothing says %q any more, so a browser may be told of a flag", pair[0])
		}
	}
}
