package main

import (
	"os"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

func TestAFolderIsNeverMistakenForARepository(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("servers/weather", 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := new(sourceFlags).parse("servers/weather"); err == nil || !strings.Contains(err.Error(), "./servers/weather or github:servers/weather") {
		t.Errorf("got %v", err)
	}
	for text, want := range map[string]deployment.Kind{
		"./servers/weather": deployment.Upload, "github:servers/weather": deployment.GitHub, "servers/other": deployment.GitHub,
	} {
		if source, err := new(sourceFlags).parse(text); err != nil || source.Kind != want {
			t.Errorf("%s gave %+v, %v", text, source, err)
		}
	}
}
