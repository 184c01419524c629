package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func parseSettings(env map[string]string, args ...string) (*settings, error) {
	s, flags := new(settings), pflag.NewFlagSet("up", pflag.ContinueOnError)
	s.add(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return s, applyTwins(flags, func(name string) string { return env[name] })
}

func TestAFlagWinsOverItsTwin(t *testing.T) {
	s, err := parseSettings(map[string]string{"SLIPWAY_MEMORY": "1GiB", "SLIPWAY_FREEZE_AFTER": "1h", "SLIPWAY_NO_SANDBOX": "true"}, "--freeze-after=5s")
	if err != nil || s.run.Process.Memory != 1<<30 || s.run.FreezeAfter != 5*time.Second || !s.noSandbox || s.run.DormantAfter != 30*time.Minute {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestSettingsThatMeanNothingAreRefused(t *testing.T) {
	for _, arg := range []string{
		"--memory=512", "--memory=0MiB", "--memory=-1GiB", "--memory=9EiB", "--memory=1.5", "--memory=1,000",
		"--freeze-after=180", "--freeze-after=0s", "--builds=0",
	} {
		if _, err := parseSettings(nil, arg); err == nil || !strings.Contains(err.Error(), "such as") {
			t.Errorf("%s gave %v", arg, err)
		}
	}
}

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
