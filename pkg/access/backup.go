package access

import (
	"context"
	"errors"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// PublicRecord is where Meta holds the public half of a service's key.
func PublicRecord(holder bus.Service) string {
	purposes := map[bus.Service]purpose{bus.Spawner: ofSecrets(), bus.Builder: ofRegistries(), bus.Control: ofSignIns()}
	return purposes[holder].record
}

// Fits reports whether the text of a key file opens what is sealed to a public key.
func Fits(text []byte, public string) bool {
	k, err := parseKey(string(text))
	return err == nil && k.fits(public)
}

// ForgetKey lets a service start with a new key, where its old one is lost.
func ForgetKey(ctx context.Context, s *store.Store, holder bus.Service) error {
	err := s.Meta.Delete(ctx, PublicRecord(holder))
	if err != nil || holder != bus.Control {
		return err
	}
	people, err := s.People.List(ctx, ">")
	for _, e := range people {
		e.Value.Refresh = nil
		err = errors.Join(err, s.People.Put(ctx, e.Key, e.Value))
	}
	return err
}
