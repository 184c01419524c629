package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// Seal encrypts one of a server's values so that only spawners can read it, and returns its id.
func Seal(ctx context.Context, s *store.Store, server, value string) (string, error) {
	public, _, err := s.Meta.Get(ctx, store.RecipientKey)
	if errors.Is(err, store.ErrNotFound) {
		return "", errors.New("no spawner has published its key yet; start one and try again")
	}
	if err != nil {
		return "", err
	}
	recipient, err := age.ParseX25519Recipient(public)
	if err != nil {
		return "", err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return "", err
	}
	if _, err := io.WriteString(w, value); err != nil {
		return "", err
	}
	if err := w.Close(); err != nil {
		return "", err
	}
	id := deployment.NewID()
	return id, s.Secrets.Put(ctx, server+"."+id, sealed.Bytes())
}

// SecretsKey opens sealed values. Only spawners have it, and it never enters NATS.
type SecretsKey struct {
	identity *age.X25519Identity
	store    *store.Store
}

// LoadSecretsKey reads the key from a file, making one on the first start, and publishes its public half.
func LoadSecretsKey(ctx context.Context, s *store.Store, file string) (*SecretsKey, error) {
	published, _, err := s.Meta.Get(ctx, store.RecipientKey)
	if errors.Is(err, store.ErrNotFound) {
		err = ensureKeyFile(file)
	}
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key to the stored secrets: %w; put that file back", err)
	}
	identity, err := parseKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s does not hold an age key; put the right file there", file)
	}
	public := identity.Recipient().String()
	if published == "" {
		published = public
		if _, err = s.Meta.Swap(ctx, store.RecipientKey, public, 0); errors.Is(err, store.ErrConflict) {
			published, _, err = s.Meta.Get(ctx, store.RecipientKey)
		}
		if err != nil {
			return nil, err
		}
	}
	if published != public {
		return nil, fmt.Errorf("%s is not the key that the stored secrets are sealed to; put the right one there", file)
	}
	return &SecretsKey{identity: identity, store: s}, nil
}

// parseKey also takes the file that age-keygen writes, which begins with comments.
func parseKey(text string) (*age.X25519Identity, error) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return age.ParseX25519Identity(line)
		}
	}
	return nil, io.EOF
}

// ensureKeyFile never replaces a file, since spawners that start together may share one.
func ensureKeyFile(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".key")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = fmt.Fprintln(f, identity)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), file); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	// The name must be on disk before anything is sealed to the key.
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // Windows cannot sync a folder
	return folder.Close()
}

// Open returns the value of one of a server's secrets.
func (k *SecretsKey) Open(ctx context.Context, server, id string) (string, error) {
	sealed, _, err := k.store.Secrets.Get(ctx, server+"."+id)
	if err != nil {
		return "", err
	}
	r, err := age.Decrypt(bytes.NewReader(sealed), k.identity)
	if err != nil {
		return "", err
	}
	value, err := io.ReadAll(r)
	return string(value), err
}
