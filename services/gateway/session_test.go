package gateway

import (
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestAnotherGatewaysChangeToASessionIsSeenBeforeTheCacheExpires(t *testing.T) {
	w := newWorld(t)
	const key = "ann.session"
	ours, theirs := w.gateway.sessions, newSessions(w.Platform)
	w.must(ours.create(t.Context(), key, store.Session{Member: "ann"}))
	for deadline := time.Now().Add(cacheFor / 2); time.Now().Before(deadline); {
		w.must(theirs.update(t.Context(), key, func(s *store.Session) error { s.LogLevel = "debug"; return nil }))
		seen, err := ours.get(t.Context(), key, time.Hour)
		if w.must(err); seen.LogLevel == "debug" {
			return
		}
	}
	t.Fatal("the gateway went on using its copy")
}
