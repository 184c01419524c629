package control_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/services/control"
)

func TestNothingIsCollectedOrSweptDuringABackup(t *testing.T) {
	h := start(t)
	check(h.Store.Names.Delete(h.ctx, "deleted"))
	check(h.Store.Names.Put(h.ctx, "newest", "")) // a bucket's last message is never swept
	hasMarker := func() bool {
		_, err := must(h.Bus.JS.Stream(h.ctx, "KV_names")).GetLastMsgForSubject(h.ctx, "$KV.names.deleted")
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			check(err)
		}
		return err == nil
	}
	r, w := io.Pipe()
	ended := make(chan error)
	go func() {
		ended <- h.control.Backup(h.ctx, control.Caller{Token: &store.Token{Role: store.RoleOperator}}, w)
	}()
	must(r.Read(make([]byte, 1))) // the backup waits for the rest to be read
	must(h.Store.Blobs.Put(h.ctx, "gone/deployment", writing("unused")))
	h.reconcile(day)
	equal(t, len(must(h.Store.Blobs.List(h.ctx, ""))), 1)
	check(h.control.Sweep(h.ctx, time.Now().Add(day)))
	equal(t, hasMarker(), true)

	r.Close()
	equal(t, <-ended != nil, true)
	h.reconcile(day)
	equal(t, len(must(h.Store.Blobs.List(h.ctx, ""))), 0)
	check(h.control.Sweep(h.ctx, time.Now().Add(day)))
	equal(t, hasMarker(), false)
}

// Nothing in a test can be an hour old, so this listens for the question that only a sweep asks.
func TestControlSweepsWhenItStarts(t *testing.T) {
	h := start(t)
	h.halt()
	questions := must(h.Bus.Conn.SubscribeSync("$JS.API.STREAM.INFO.OBJ_blobs"))
	h.boot()
	for {
		if question := must(questions.NextMsgWithContext(h.ctx)); strings.Contains(string(question.Data), "$O.blobs.C.") {
			return
		}
	}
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
