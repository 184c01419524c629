package access

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func ofSecrets() purpose { return purpose{store.RecipientKey, "spawner", "secrets"} }

// Seal encrypts a value of a team, a server or a member so that only spawners can read it, and returns its id.
func Seal(ctx context.Context, s *store.Store, owner, value string) (string, error) {
	return sealAs(ctx, s, owner, deployment.NewID, value)
}

// SealFile is Seal for a value that servers are given as a file.
func SealFile(ctx context.Context, s *store.Store, owner string, content []byte) (string, error) {
	return sealAs(ctx, s, owner, deployment.NewFileID, string(content))
}

// sealAs makes the record before it reads the public key. A rotation rewrites every record after it
// has published, so a value that was sealed to the old key is either resealed or never stored.
func sealAs(ctx context.Context, s *store.Store, owner string, newID func() string, value string) (string, error) {
	for {
		id := newID()
		revision, err := s.Secrets.Swap(ctx, owner+"."+id, nil, 0)
		if err != nil {
			return "", err
		}
		sealed, err := ofSecrets().seal(ctx, s, value)
		if err == nil {
			if _, err = s.Secrets.Swap(ctx, owner+"."+id, sealed, revision); err == nil {
				return id, nil
			}
		}
		failed := s.Secrets.Delete(ctx, owner+"."+id)
		if failed != nil || !errors.Is(err, store.ErrConflict) {
			return "", errors.Join(err, failed)
		}
	}
}

// SecretsKey opens sealed values. Only spawners have it, and it never enters NATS.
type SecretsKey struct {
	store    *store.Store
	file     string
	key      atomic.Pointer[key]
	rotating sync.Mutex
}

// LoadSecretsKey reads the key from a file, making one on the first start, and publishes its public
// half. It finishes a rotation that was cut short.
func LoadSecretsKey(ctx context.Context, s *store.Store, file string) (*SecretsKey, error) {
	loaded, err := ofSecrets().load(ctx, s, file)
	if err != nil {
		return nil, err
	}
	k := &SecretsKey{store: s, file: file}
	k.key.Store(&loaded)
	if len(loaded) > 1 {
		_, err = k.finish(ctx, loaded)
	}
	return k, err
}

// Open returns the value of a secret.
func (k *SecretsKey) Open(ctx context.Context, owner, id string) (string, error) {
	for {
		held := k.key.Load()
		sealed, _, err := k.store.Secrets.Get(ctx, owner+"."+id)
		if err != nil {
			return "", err
		}
		value, err := held.open(sealed)
		if err == nil || held == k.key.Load() { // otherwise the key was rotated meanwhile
			return value, err
		}
	}
}
