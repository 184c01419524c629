package access_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

// vault is a store with secrets in it, and the key that they were first sealed to.
type vault struct {
	*testing.T
	store  *store.Store
	file   string
	key    *access.SecretsKey
	old    *age.X25519Identity
	values sync.Map // by id
}

func newVault(t *testing.T, s *store.Store) *vault {
	v := &vault{T: t, store: s, file: filepath.Join(t.TempDir(), "key")}
	v.load()
	v.old = v.identities()[0]
	for i := range 5 {
		v.seal(strconv.Itoa(i))
	}
	return v
}

func (v *vault) load() {
	var err error
	v.key, err = access.LoadSecretsKey(v.Context(), v.store, v.file)
	must(v.T, err)
}

func (v *vault) identities() (identities []*age.X25519Identity) {
	text, err := os.ReadFile(v.file)
	must(v.T, err)
	for line := range strings.FieldsSeq(string(text)) {
		identity, err := age.ParseX25519Identity(line)
		must(v.T, err)
		identities = append(identities, identity)
	}
	return identities
}

func (v *vault) seal(value string) string {
	id, err := access.Seal(v.Context(), v.store, "s", value)
	if err != nil {
		v.Error(err)
	}
	v.values.Store(id, value)
	v.opens(id, value)
	return id
}

func (v *vault) opens(id, want any) bool {
	if got, err := v.key.Open(v.Context(), "s", id.(string)); got != want {
		v.Errorf("opened %q, %v; want %q", got, err, want)
	}
	return true
}

func (v *vault) checkRotated() {
	v.Helper()
	v.load()
	v.values.Range(v.opens)
	if left := v.identities(); len(left) != 1 || left[0].String() == v.old.String() {
		v.Errorf("the file has %d keys, or the old one", len(left))
	}
	entries, err := v.store.Secrets.List(v.Context(), ">")
	must(v.T, err)
	for _, e := range entries {
		if _, err := age.Decrypt(bytes.NewReader(e.Value), v.old); err == nil {
			v.Errorf("the old key opens %s", e.Key)
		}
	}
}

func TestRotationReachesWritesThatRaceIt(t *testing.T) {
	v := newVault(t, storetest.New(t).Store)
	rotating, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for i := 0; i < 10 && rotating.Err() == nil; i++ {
				v.seal("racing " + strconv.Itoa(i))
			}
		})
	}
	v.seal("meanwhile")
	_, err := v.key.Rotate(t.Context())
	stop()
	writers.Wait()
	must(t, err)
	v.checkRotated()
}

func TestARotationThatWasCutShortIsFinishedAtTheNextStart(t *testing.T) {
	for _, published := range []bool{false, true} {
		v := newVault(t, storetest.New(t).Store)
		killed, kill := context.WithCancel(t.Context())
		kill()
		if _, err := v.key.Rotate(killed); err == nil {
			t.Fatal("the rotation was not cut short")
		}
		if published {
			must(t, v.store.Meta.Put(t.Context(), store.RecipientKey, v.identities()[0].Recipient().String()))
		}
		v.seal("in between")
		v.checkRotated()
	}
}

func TestRotationLeavesNoOldValueOnDisk(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	server, err := bus.Embed(dir, slog.New(slog.DiscardHandler))
	must(t, err)
	defer server.Close()
	b, err := server.Connect(bus.Control)
	must(t, err)
	defer b.Close()
	s, err := store.Open(ctx, b)
	must(t, err)
	v := newVault(t, s)
	deleted := v.seal("deleted")
	before, err := s.Secrets.List(ctx, ">")
	must(t, err, s.Secrets.Delete(ctx, "s."+deleted))
	v.values.Delete(deleted)

	onDisk := func() (found int) {
		must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a folder has none
			for _, e := range before {
				stored, err := json.Marshal(e.Value)
				must(t, err)
				found += bytes.Count(content, stored)
			}
			return nil
		}))
		return found
	}
	if found := onDisk(); found != 6 {
		t.Fatalf("found %d values on disk before, want 6", found)
	}
	count, err := v.key.Rotate(ctx)
	must(t, err)
	if found := onDisk(); count != 5 || found != 0 {
		t.Errorf("resealed %d values, and left %d old ones on disk", count, found)
	}
	v.checkRotated()
}
