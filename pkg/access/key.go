package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// purpose is what a key is for. Each has a key of its own, held by one kind of service.
type purpose struct {
	record           string // of its public half, in Meta
	holder, protects string
}

// key has more than one identity only while it is rotated. The first is the newest.
type key []*age.X25519Identity

func (p purpose) seal(ctx context.Context, s *store.Store, value string) ([]byte, error) {
	public, _, err := s.Meta.Get(ctx, p.record)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("no %s has published its key yet; start one and try again", p.holder)
	}
	if err != nil {
		return nil, err
	}
	recipient, err := age.ParseX25519Recipient(public)
	if err != nil {
		return nil, err
	}
	return sealTo(recipient, value)
}

func sealTo(recipient age.Recipient, value string) ([]byte, error) {
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(w, value); err != nil {
		return nil, err
	}
	err = w.Close()
	return sealed.Bytes(), err
}

// load reads the key from a file, making one on the first start, and publishes its public half.
func (p purpose) load(ctx context.Context, s *store.Store, file string) (key, error) {
	published, _, err := s.Meta.Get(ctx, p.record)
	if errors.Is(err, store.ErrNotFound) {
		err = EnsureKeyFile(file)
	}
	if err != nil {
		return key{}, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return key{}, fmt.Errorf("cannot read the key to the stored %s: %w; put that file back", p.protects, err)
	}
	k, err := parseKey(string(text))
	if err != nil {
		return key{}, fmt.Errorf("%s does not hold an age key; put the right file there", file)
	}
	public := k[0].Recipient().String()
	if published == "" {
		published = public
		if _, err = s.Meta.Swap(ctx, p.record, public, 0); errors.Is(err, store.ErrConflict) {
			return p.load(ctx, s, file) // in a cluster, the write that won may not be readable yet
		}
		if err != nil {
			return key{}, err
		}
	}
	if !k.fits(published) {
		return key{}, fmt.Errorf("%s is not the key that the stored %s are sealed to; put the right one there", file, p.protects)
	}
	return k, nil
}

// parseKey also takes the file that age-keygen writes, which begins with comments.
func parseKey(text string) (k key, err error) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			identity, err := age.ParseX25519Identity(line)
			if err != nil {
				return nil, err
			}
			k = append(k, identity)
		}
	}
	if len(k) == 0 {
		return nil, io.EOF
	}
	return k, nil
}

// EnsureKeyFile makes a key where there is none. It never replaces a file, since services that start together may share one.
func EnsureKeyFile(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	return key{identity}.write(file, os.Link)
}

// write has the whole key on disk before place gives it its name.
func (k key) write(file string, place func(from, to string) error) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".key")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	for _, identity := range k {
		_, failed := fmt.Fprintln(f, identity)
		err = errors.Join(err, failed)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), file); err != nil && !errors.Is(err, os.ErrExist) {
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

func (k key) fits(public string) bool {
	return slices.ContainsFunc(k, func(i *age.X25519Identity) bool { return i.Recipient().String() == public })
}

func (k key) open(sealed []byte) (string, error) {
	var identities []age.Identity
	for _, identity := range k {
		identities = append(identities, identity)
	}
	r, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if err != nil {
		return "", err
	}
	value, err := io.ReadAll(r)
	return string(value), err
}
