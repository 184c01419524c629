package relay_test

import (
	"errors"
	"io"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/relay"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func TestListsComeFromTheLiveCatalogWithNoSpawner(t *testing.T) {
	p, r := storetest.New(t), rig{TB: t}
	client, err := relay.NewClient(p)
	r.must(err)
	defer client.Close()
	token, server := &store.Token{Role: store.RoleOperator, Member: "m"}, &store.Entry[deployment.Server]{}
	server.Value = deployment.Server{ID: "s", Live: &deployment.Pointer{}}
	for _, tools := range []string{`"tools":[]}`, `"tools":[{"n":9007199254740993}]}`} {
		server.Value.Live.Handshake.Catalog, err = p.Store.Blobs.Put(t.Context(), "s", func(w io.Writer) error {
			_, err := io.WriteString(w, `{"lists":{"tools/list":{`+tools+`}}`)
			return err
		})
		r.must(err)
		got, err := client.Request(t.Context(), token, server, mcp.ListTools, nil)
		if want := `{"resultType":"complete","ttlMs":0,"cacheScope":"private",` + tools; string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	_, err = client.Request(t.Context(), token, server, mcp.ListPrompts, nil)
	if e, ok := errors.AsType[*mcp.Error](err); !ok || e.Code != mcp.CodeMethodNotFound {
		t.Errorf("a list that is not offered gave %v", err)
	}
}
