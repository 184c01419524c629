package access

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/store"
)

func ofRegistries() purpose { return purpose{store.BuildersKey, "builder", "registry credentials"} }

// bound is sealed with a credential, so that it is of no use in another team's record or with another URL.
func bound(team string, r store.Registry) string { return team + "\n" + r.URL + "\n" }

// SealCredential encrypts a registry's token or password so that only builders can read it.
func SealCredential(ctx context.Context, s *store.Store, team string, r store.Registry, secret string) ([]byte, error) {
	return ofRegistries().seal(ctx, s, bound(team, r)+secret)
}

// RegistriesKey opens registries' credentials, and no server's secret. Only builders have it, and it never enters NATS.
type RegistriesKey struct{ key key }

// LoadRegistriesKey reads the key from a file, making one on the first start, and publishes its public half.
func LoadRegistriesKey(ctx context.Context, s *store.Store, file string) (*RegistriesKey, error) {
	k, err := ofRegistries().load(ctx, s, file)
	if err != nil {
		return nil, err
	}
	return &RegistriesKey{k}, nil
}

// Open returns the token or password of one of a team's registries, or "" if it has none.
func (k *RegistriesKey) Open(team string, r store.Registry) (string, error) {
	if r.Sealed == nil {
		return "", nil
	}
	text, err := k.key.open(r.Sealed)
	secret, ok := strings.CutPrefix(text, bound(team, r))
	if err != nil || !ok {
		return "", fmt.Errorf("the credential of the registry %s cannot be opened; give it again with slipway registry add", r.Name)
	}
	return secret, nil
}
