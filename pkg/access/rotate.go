package access

import (
	"context"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// Rotate seals every secret to a new key, forgets the old one, and returns how many there are.
// In between the file holds both, the new one first, which is all that finishing takes.
func (k *SecretsKey) Rotate(ctx context.Context) (int, error) {
	k.rotating.Lock()
	defer k.rotating.Unlock()
	fresh, err := age.GenerateX25519Identity()
	if err != nil {
		return 0, err
	}
	both := append(key{fresh}, *k.key.Load()...)
	if err := k.keep(both); err != nil {
		return 0, err
	}
	return k.finish(ctx, both)
}

func (k *SecretsKey) finish(ctx context.Context, both key) (count int, err error) {
	newest := both[0].Recipient()
	if err := k.store.Meta.Put(ctx, store.RecipientKey, newest.String()); err != nil {
		return 0, err
	}
	entries, err := k.store.Secrets.List(ctx, "*.*")
	if err != nil {
		return 0, err
	}
	for _, e := range entries {
		sealed, err := k.store.Secrets.Update(ctx, e.Key, func(sealed *[]byte) (err error) {
			// One that is empty is being sealed. Writing it back makes its writer begin again.
			if value, unreadable := both.open(*sealed); unreadable == nil {
				*sealed, err = sealTo(newest, value)
			}
			return err
		})
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return count, err
		}
		if len(sealed) > 0 {
			count++
		}
	}
	if err := k.store.Secrets.Scrub(ctx); err != nil {
		return count, err
	}
	return count, k.keep(both[:1])
}

// keep has the key on disk before it is used.
func (k *SecretsKey) keep(next key) error {
	if err := next.write(k.file, os.Rename); err != nil {
		return fmt.Errorf("cannot write the key: %w; let the spawner replace %s, and try again", err, k.file)
	}
	k.key.Store(&next)
	return nil
}
