package control_test

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/services/control"
)

func TestControlsThatShareAKeyShareOneTokenUntilItIsRevoked(t *testing.T) {
	h := start(t)
	key := filepath.Join(t.TempDir(), "key")
	check(access.EnsureKeyFile(key))
	h.boot(func(cfg *control.Config) { cfg.KeyFile = key })
	startAnew := func() string {
		secrets := make([]string, 4)
		var starting sync.WaitGroup
		for i := range secrets {
			starting.Go(func() { secrets[i] = must(h.control.Bootstrap(h.ctx, "")) })
		}
		starting.Wait()
		equal(t, len(slices.Compact(secrets)), 1)
		equal(t, count(h, h.Store.Tokens), 2) // with the harness's own
		must(client.New(h.url, secrets[0], "default").Teams(h.ctx))
		return secrets[0]
	}
	first := startAnew()
	equal(t, startAnew(), first)
	check(h.Store.Tokens.Delete(h.ctx, access.Key(first)))
	equal(t, startAnew() != first, true)
}
