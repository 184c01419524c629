package relay_test

import (
	"fmt"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func BenchmarkEcho(b *testing.B) {
	r := newRig(b)
	r.spawner(echo)
	token := &store.Token{Team: "t", Member: "m"}
	client := mcp.Client{Connection: "c", Capabilities: []byte(`{"roots":{}}`), Info: []byte(mcp.Implementation)}
	for _, size := range []int{100, 16 << 20} {
		m := mcp.Trusted(request(size))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.client.Send(b.Context(), token, r.server, client, m, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
