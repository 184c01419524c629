package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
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

// NameKey is the key in Names of a name within a scope, such as a server's name within a team's id.
// It is a hash, so a user's text never becomes part of a subject.
func NameKey(scope, name string) string {
	sum := sha256.Sum256([]byte(scope + "\x00" + name))
	return hex.EncodeToString(sum[:16])
}

// TeamKey is the key in Names of a team's name.
func TeamKey(name string) string { return NameKey("", name) }

// ServerKey is the key in Names of a server's name, within a team's id.
func ServerKey(team, name string) string { return NameKey(team, name) }

// MemberKey is the key in Names of a member's name, within a team's id.
func MemberKey(team, name string) string { return NameKey(team+"/members", name) }

// SeatKey is the key in Names of the member that a person is within a team's id.
func SeatKey(team, person string) string { return NameKey(team+"/people", person) }
