package main

import (
	"net"
	"strings"
	"testing"
)

// Nothing is bound: address only decides.
func TestPlainHTTPBeyondLoopbackTakesItsFlag(t *testing.T) {
	for _, c := range []struct {
		flags   string
		cgroups bool
		refusal string
	}{
		{"", true, "--plain-http"},
		{"--plain-http=false", true, "--plain-http"},
		{"--plain-http", true, ""},
		{"--tls-cert=chain.pem", true, ""},
		{"--plain-http --no-sandbox", true, "--no-sandbox"},
		{"--plain-http", false, "Delegate=yes"},
	} {
		s := sure(parseSettings(nil, strings.Fields(c.flags)...))
		for _, listen := range []string{":7420", "0.0.0.0:7420", "[::]:7420", "192.0.2.1:7420", "[2001:db8::1]:7420"} {
			if _, err := s.address("--listen", listen, c.cgroups); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s with %+v gave %v", listen, c, err)
			}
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
