package access

import (
	"context"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func ofSecrets() purpose { return purpose{store.RecipientKey, "spawner", "secrets"} }

// Seal encrypts one of a server's values so that only spawners can read it, and returns its id.
func Seal(ctx context.Context, s *store.Store, server, value string) (string, error) {
	sealed, err := ofSecrets().seal(ctx, s, value)
	if err != nil {
		return "", err
	}
	id := deployment.NewID()
	return id, s.Secrets.Put(ctx, server+"."+id, sealed)
}

// SecretsKey opens sealed values. Only spawners have it, and it never enters NATS.
type SecretsKey struct {
	key   key
	store *store.Store
}

// LoadSecretsKey reads the key from a file, making one on the first start, and publishes its public half.
func LoadSecretsKey(ctx context.Context, s *store.Store, file string) (*SecretsKey, error) {
	k, err := ofSecrets().load(ctx, s, file)
	if err != nil {
		return nil, err
	}
	return &SecretsKey{k, s}, nil
}

// Open returns the value of one of a server's secrets.
func (k *SecretsKey) Open(ctx context.Context, server, id string) (string, error) {
	sealed, _, err := k.store.Secrets.Get(ctx, server+"."+id)
	if err != nil {
		return "", err
	}
	return k.key.open(sealed)
}
