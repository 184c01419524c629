package main

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

func TestAServiceWaitsForANATSThatFailsWhileGreetingIt(t *testing.T) {
	for name, c := range map[string]struct {
		greet func(*net.TCPConn)
		waits bool
	}{
		"it ends":       {func(conn *net.TCPConn) { _ = conn.Close() }, true},
		"it is killed":  {func(conn *net.TCPConn) { _, _ = conn.SetLinger(0), conn.Close() }, true},
		"it is paused":  {func(*net.TCPConn) {}, true},
		"it is no NATS": {func(conn *net.TCPConn) { _, _ = conn.Write([]byte("SSH-2.0\r\n")) }, false},
	} {
		listener := sure(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		failed := make(chan error)
		go func() {
			patience := time.Minute
			if name == "it is paused" {
				patience = 50 * time.Millisecond
			}
			_, err := bus.Connect("nats://"+listener.Addr().String(), bus.Webhook, nats.Timeout(patience))
			failed <- err
		}()
		conn := sure(listener.AcceptTCP())
		c.greet(conn)
		if err := <-failed; err == nil || unreachable(err) != c.waits {
			t.Errorf("%s: %v", name, err)
		}
		_, _ = conn.Close(), listener.Close()
	}
}

func TestACommitStatusLinksToWhereTheDashboardIs(t *testing.T) {
	const public, given = "https://mcp.example.com", "https://admin.example.com"
	for want, s := range map[string]settings{
		public: {publicURL: public},
		given:  {publicURL: public, adminListen: "127.0.0.1:7421", dashboardURL: given},
		"":     {publicURL: public, adminListen: "127.0.0.1:7421"},
	} {
		if got := s.linkedDashboard(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
