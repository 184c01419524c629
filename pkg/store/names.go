package store

import (
	"context"
	"errors"
)

// Claim returns the id that holds a name, which is the one given if the name was free. Whoever gets
// an id may create its record, so a claim whose maker died blocks nobody.
func (s *Store) Claim(ctx context.Context, key, id string) (string, error) {
	for {
		holder, _, err := s.Names.Get(ctx, key)
		if !errors.Is(err, ErrNotFound) {
			return holder, err
		}
		if _, err := s.Names.Swap(ctx, key, id, 0); !errors.Is(err, ErrConflict) {
			return id, err
		}
	}
}

// Release frees a name, if an id holds it.
func (s *Store) Release(ctx context.Context, key, id string) error {
	holder, revision, err := s.Names.Get(ctx, key)
	if err == nil && holder == id {
		err = s.Names.DeleteAt(ctx, key, revision)
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
