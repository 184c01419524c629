package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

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
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) && published == "" {
		text, err = newKeyFile(file)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the key to the stored secrets: %w; put that file back", err)
	}
	identity, err := age.ParseX25519Identity(string(bytes.TrimSpace(text)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if public := identity.Recipient().String(); published == "" {
		_, err = s.Meta.Swap(ctx, store.RecipientKey, public, 0)
	} else if published != public {
		err = fmt.Errorf("%s is not the key that the stored secrets are sealed to; put the right one there", file)
	}
	return &SecretsKey{identity: identity, store: s}, err
}

func newKeyFile(file string) ([]byte, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	text := []byte(identity.String() + "\n")
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return nil, err
	}
	return text, os.Rename(f.Name(), file)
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
