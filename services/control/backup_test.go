package control_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

func TestNoBlobIsCollectedDuringABackup(t *testing.T) {
	h := start(t)
	r, w := io.Pipe()
	ended := make(chan error)
	go func() {
		ended <- h.control.Backup(h.ctx, control.Caller{Token: &store.Token{Role: store.RoleOperator}}, w)
	}()
	must(r.Read(make([]byte, 1))) // the backup waits for the rest to be read
	must(h.Store.Blobs.Put(h.ctx, "gone/deployment", writing("unused")))
	h.reconcile(day)
	equal(t, len(must(h.Store.Blobs.List(h.ctx, ""))), 1)

	r.Close()
	equal(t, <-ended != nil, true)
	h.reconcile(day)
	equal(t, len(must(h.Store.Blobs.List(h.ctx, ""))), 0)
}

func TestRestoredDataIsKeptUntilItsServerIsPurged(t *testing.T) {
	h := start(t)
	must(h.api.Deploy(h.ctx, from("acme/notes")))
	stranded := deployment.Instance{Server: h.record("notes").ID, Member: deployment.Everyone, Node: "node", Epoch: 3, Data: true}
	check(h.Store.Instances.Put(h.ctx, stranded.Key(), stranded))
	restore := func(text string) error {
		return h.api.RestoreData(h.ctx, "notes", deployment.Everyone, fmt.Sprintf("%x", sha256.Sum256([]byte("data"))), strings.NewReader(text))
	}
	check(h.Store.Nodes.Put(h.ctx, "node", time.Now()))
	refused(t, restore("data"), client.Exists, "is running")
	check(h.Store.Nodes.Delete(h.ctx, "node"))
	refused(t, restore("date"), client.Invalid, "digest")
	equal(t, get(h, h.Store.Instances, stranded.Key()), stranded)

	check(restore("data"))
	i := get(h, h.Store.Instances, stranded.Key())
	equal(t, fmt.Sprintf("%q %d", i.Node, i.Epoch), `"" 4`)
	check(h.api.Remove(h.ctx, "notes", false))
	h.reconcile(day)
	equal(t, strings.Join(must(h.Store.Blobs.List(h.ctx, "")), " "), i.Saved.Name)

	check(h.api.Remove(h.ctx, "notes", true))
	h.reconcile(day)
	equal(t, len(must(h.Store.Blobs.List(h.ctx, "")))+count(h, h.Store.Instances), 0)
}
