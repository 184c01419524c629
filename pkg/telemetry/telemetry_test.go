package telemetry_test

import (
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/telemetry"
)

func TestLogLevel(t *testing.T) {
	for level, want := range map[string]int{"": 1, "DEBUG": 2, "warn": 0} {
		var out strings.Builder
		log, err := telemetry.NewLogger(&out, level)
		if err != nil {
			t.Fatal(err)
		}
		log.Debug("one\nline")
		log.Info("another")
		if got := strings.Count(out.String(), "\n"); got != want {
			t.Errorf("%q logged %d lines, want %d", level, got, want)
		}
	}
	if _, err := telemetry.NewLogger(nil, "loud"); err == nil || !strings.Contains(err.Error(), "use debug, info") {
		t.Errorf("an unknown level gave %v", err)
	}
}
