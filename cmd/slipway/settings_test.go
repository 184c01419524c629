package main

import (
	"net"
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

func TestOnlyAHostThatBoundsItsServersListensBeyondLoopback(t *testing.T) {
	for _, c := range []struct {
		listen             string
		noSandbox, cgroups bool
		want               string
	}{
		{"127.0.0.1:7420", true, false, ""},
		{"[::1]:7420", false, false, ""},
		{":7420", false, true, "--plain-http"},
		{":7420", true, false, "--no-sandbox"},
		{"", true, false, "--no-sandbox"},
		{"0.0.0.0:7420", false, false, "Delegate=yes"},
		{"7420", false, true, "such as 127.0.0.1:7420"},
	} {
		_, err := (&settings{noSandbox: c.noSandbox}).address("--listen", c.listen, c.cgroups)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	if got := localURL(net.TCPAddr{IP: net.IPv6unspecified, Port: 7420}); got != "http://127.0.0.1:7420" {
		t.Errorf("a listener on every address is reached at %s", got)
	}
}
