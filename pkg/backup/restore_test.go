package backup_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/backup"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T { check(err); return value }

func nothing(*store.Store) error { return nil }

func write(t *testing.T, p job.Platform) []byte {
	var file bytes.Buffer
	check(backup.Write(t.Context(), p, &file, func() error { return nil }))
	return file.Bytes()
}

func emptyNATS(t *testing.T) *bus.Bus {
	server := must(bus.Embed(t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	b := must(server.Connect(bus.Control))
	t.Cleanup(b.Close)
	return b
}

func restored(t *testing.T, file []byte) *store.Store {
	b := emptyNATS(t)
	check(backup.Restore(t.Context(), b, bytes.NewReader(file), nothing))
	return must(store.Open(t.Context(), b))
}

// meddler acts in the middle of a backup, when the first of it is sent.
type meddler struct {
	bytes.Buffer
	act func()
}

func (m *meddler) Write(p []byte) (int, error) {
	if m.Len() == 0 {
		m.act()
	}
	return m.Buffer.Write(p)
}

func TestWritesDuringABackupLeaveItConsistent(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), storetest.New(t)
	use := func(id string) error {
		return errors.Join(p.Store.Secrets.Put(ctx, "s."+id, []byte(id)), p.Store.Servers.Put(ctx, "s", deployment.Server{Offered: map[string]string{"KEY": id}}))
	}
	// This fills the writer's buffer after the servers are read, and before the secrets are.
	check(use("old"), p.Store.Deployments.Put(ctx, "s.d", deployment.Deployment{Name: strings.Repeat("x", 600<<10), Job: deployment.Build, Claimed: true}))
	file := &meddler{act: func() { check(use("new"), p.Store.Secrets.Delete(ctx, "s.old"), p.Store.Meta.Delete(ctx, "gone")) }}
	check(p.Store.Meta.Put(ctx, "gone", "soon"), backup.Write(ctx, p, file, func() error { return nil }))

	s := restored(t, file.Bytes())
	server, secrets := must(s.Servers.List(ctx, ">"))[0].Value, must(s.Secrets.List(ctx, ">"))
	if server.Offered["KEY"] != "new" || len(secrets) != 1 || secrets[0].Key != "s.new" {
		t.Errorf("the server refers to %v, and the secrets are %v", server.Offered, secrets)
	}
	if _, _, err := s.Meta.Get(ctx, "gone"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a deleted record gives %v", err)
	}
	if d := must(s.Deployments.List(ctx, ">"))[0].Value; d.Claimed || d.Job != deployment.Build {
		t.Errorf("the job is %q, claimed: %v", d.Job, d.Claimed)
	}
}

func TestARestoreThatWasCutShortIsNotOpenedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	ctx, p, b := t.Context(), storetest.New(t), emptyNATS(t)
	check(p.Store.Names.Put(ctx, "first", "1"), p.Bus.RestoreHistory(ctx, "audit.calls.team", time.Now(), []byte("batch")))
	first := write(t, p)
	if err := backup.Restore(ctx, b, bytes.NewReader(first[:len(first)-1]), nothing); !errors.Is(err, backup.ErrDamaged) {
		t.Fatal(err)
	}
	if _, err := store.Open(ctx, b); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Fatalf("opening part of a restore gives %v", err)
	}

	check(p.Store.Names.Delete(ctx, "first"), p.Store.Names.Put(ctx, "second", "2"))
	check(backup.Restore(ctx, b, bytes.NewReader(write(t, p)), nothing))
	if err := backup.Restore(ctx, b, bytes.NewReader(first), nothing); !errors.Is(err, store.ErrHasData) {
		t.Errorf("restoring over a platform gives %v", err)
	}
	batches := 0
	check(b.ScanHistory(ctx, func(string, time.Time, []byte) error { batches++; return nil }))
	if names := must(must(store.Open(ctx, b)).Names.List(ctx, ">")); len(names) != 1 || names[0].Key != "second" || batches != 1 {
		t.Errorf("restored %v and %d batches", names, batches)
	}
}

func TestWithoutItsKeyASignInIsNotRenewed(t *testing.T) {
	t.Parallel()
	ctx, s, public := t.Context(), storetest.New(t).Store, access.PublicRecord(bus.Control)
	check(s.Meta.Put(ctx, public, "age1"), s.People.Put(ctx, "p", store.Person{Issuer: "issuer", Refresh: []byte("sealed")}), access.ForgetKey(ctx, s, bus.Control))
	person := must(s.People.List(ctx, ">"))[0].Value
	if _, _, err := s.Meta.Get(ctx, public); !errors.Is(err, store.ErrNotFound) || person.Refresh != nil || person.Issuer != "issuer" {
		t.Errorf("the public key gives %v, and the person is %+v", err, person)
	}
}

func TestWhatWouldHaveExpiredIsNotRestored(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), storetest.New(t)
	for key, age := range map[string]time.Duration{"old": store.SessionTTL + time.Hour, "new": time.Hour} {
		at := time.Now().Add(-age)
		check(p.Store.Apply(ctx, p.Bus, store.Change{Bucket: "sessions", Key: key, Time: at, Value: []byte("{}")}),
			p.Bus.RestoreHistory(ctx, "log.s.run.m", at, []byte(`[{"text":"`+key+`"}]`)))
	}
	sessions, log := must(p.Store.Sessions.List(ctx, ">")), storetest.Log(t, p, bus.RunLog("s", "m"))
	if len(sessions) != 1 || sessions[0].Key != "new" || log != "new\n" {
		t.Errorf("restored %v and %q", sessions, log)
	}
}

func TestInstancesThatNoRunningNodeHas(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), storetest.New(t)
	data := must(p.Store.Blobs.Put(ctx, "s/data", func(w io.Writer) error { _, err := io.WriteString(w, "data"); return err }))
	check(p.Store.Servers.Put(ctx, "s", deployment.Server{Name: "notes"}))
	for _, i := range []deployment.Instance{
		{Server: "s", Member: "empty", Node: "down"},
		{Server: "s", Member: "stranded", Node: "down", Data: true, Variables: 70},
		{Server: "s", Member: "waiting", Saved: data, Variables: 70},
	} {
		check(p.Store.Instances.Put(ctx, i.Key(), i))
	}
	file := write(t, p)
	if lacking := must(backup.Check(bytes.NewReader(file))).Lacking(); len(lacking) != 1 || lacking[0].Member != "stranded" {
		t.Errorf("lacking: %+v", lacking)
	}
	s := restored(t, file)
	all := must(s.Instances.List(ctx, ">"))
	if len(all) != 2 {
		t.Fatalf("restored %+v", all)
	}
	if stranded, waiting := all[0].Value, all[1].Value; stranded.Node != "down" || !stranded.Data || waiting.Saved != data || stranded.Variables+waiting.Variables != 0 {
		t.Errorf("restored %+v", all)
	}
	check(s.Blobs.Get(ctx, data.Name, func(io.Reader) error { return nil }))
}
