package main

import (
	"strings"
	"testing"
)

func TestTheAgentToolsLimitsAreWholeNumbersAboveZero(t *testing.T) {
	env := map[string]string{"MCP_DEPLOY_MAX_UPLOAD_BYTES": "1000", "MCP_DEPLOY_MAX_CONCURRENT": "3"}
	s, getenv := settings{noAgentTools: true}, func(name string) string { return env[name] }
	if got := sure(s.agents(getenv)); !got.Off || got.MaxUpload != 1000 || got.MaxConcurrent != 3 {
		t.Errorf("read %+v", got)
	}
	for name, good := range env {
		for _, bad := range []string{"0", "-1", "64MiB", "1.5", "99999999999999"} {
			env[name] = bad
			if _, err := s.agents(getenv); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%s gave %v", name, bad, err)
			}
		}
		env[name] = good
	}
}
