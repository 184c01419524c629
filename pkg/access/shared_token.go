package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"os"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// sharedSalt is the record in Meta from which, with the key, the shared token's secret follows.
const sharedSalt = "operator"

// MintShared is Mint for processes that share a key file: all get the same token, until it is revoked. It reports
// whether this call made it.
func MintShared(ctx context.Context, s *store.Store, keyFile string, token *store.Token) (secret string, made bool, err error) {
	text, err := os.ReadFile(keyFile)
	if err != nil {
		return "", false, fmt.Errorf("cannot read control's key: %w; run slipway cluster init again, and hand out the folder", err)
	}
	k, err := parseKey(string(text))
	if err != nil {
		return "", false, fmt.Errorf("%s does not hold an age key; put the right file there", keyFile)
	}
	for {
		salt, revision, err := s.Meta.Get(ctx, sharedSalt)
		if err == nil {
			secret = k.derive(salt)
			_, _, err = s.Tokens.Get(ctx, Key(secret))
		}
		if err == nil {
			return secret, false, nil
		}
		if !errors.Is(err, store.ErrNotFound) {
			return "", false, err
		}

		// There is none yet, or it was revoked. The new one is stored before its salt, or another process would take it for revoked too.
		salt = rand.Text()
		secret = k.derive(salt)
		if err := issue(ctx, s, secret, token); err != nil {
			return "", false, err
		}
		_, err = s.Meta.Swap(ctx, sharedSalt, salt, revision)
		if err == nil {
			return secret, true, nil
		}
		if !errors.Is(err, store.ErrConflict) { // the salt may have landed, so the token stays
			return "", false, err
		}
		if err := s.Tokens.Delete(ctx, Key(secret)); err != nil { // another process came first
			return "", false, err
		}
	}
}

// derive returns a secret of the form that Mint gives.
func (k key) derive(salt string) string {
	mac := hmac.New(sha256.New, []byte(k[0].String()))
	mac.Write([]byte(salt))
	return tokenPrefix + base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil)[:16])
}
