package main

import (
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
