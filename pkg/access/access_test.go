package access_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestSpawnersThatStartTogetherShareOneKeyThatOpensSecrets(t *testing.T) {
	s, ctx, file := storetest.New(t).Store, t.Context(), filepath.Join(t.TempDir(), "new", "key")
	if _, err := access.Seal(ctx, s, "s", "early"); err == nil || !strings.Contains(err.Error(), "no spawner") {
		t.Errorf("sealing without a key gave %v", err)
	}
	keys, errs := make([]*access.SecretsKey, 8), make([]error, 8)
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() { keys[i], errs[i] = access.LoadSecretsKey(ctx, s, file) })
	}
	wg.Wait()
	restarted, err := access.LoadSecretsKey(ctx, s, file)
	must(t, append(errs, err)...)
	const value = "hunter2\n\xff\x00"
	id, err := access.Seal(ctx, s, "s", value)
	must(t, err)
	for _, key := range append(keys, restarted) {
		if got, err := key.Open(ctx, "s", id); got != value {
			t.Errorf("opened %q, %v", got, err)
		}
	}
	sealed, _, err := s.Secrets.Get(ctx, "s."+id)
	info, statErr := os.Stat(file)
	must(t, err, statErr)
	if bytes.Contains(sealed, []byte("hunter2")) || info.Mode().Perm() != 0o600 {
		t.Errorf("stored %q under a key of mode %v", sealed, info.Mode())
	}
	sealed[len(sealed)-1] ^= 1
	must(t, s.Secrets.Put(ctx, "s."+id, sealed))
	if got, err := restarted.Open(ctx, "s", id); err == nil {
		t.Errorf("a corrupt secret opened as %q", got)
	}
}

func TestOnlyThePublishedKeyLoads(t *testing.T) {
	s, file := storetest.New(t).Store, filepath.Join(t.TempDir(), "key")
	right, err := age.GenerateX25519Identity()
	wrong, wrongErr := age.GenerateX25519Identity()
	must(t, err, wrongErr, os.WriteFile(file, []byte("\ufeff# created: today\r\n"+right.String()+"\r\n"), 0o600))
	_, err = access.LoadSecretsKey(t.Context(), s, file)
	must(t, err)
	for content, want := range map[string]string{wrong.String(): "is not the key", "junk": "does not hold an age key", "": "put that file back"} {
		must(t, os.WriteFile(file, []byte(content), 0o600))
		if content == "" {
			must(t, os.Remove(file))
		}
		if _, err := access.LoadSecretsKey(t.Context(), s, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadFile(file); string(left) != content {
			t.Errorf("%s: the file was replaced", want)
		}
	}
}
