// Package access decides who may do what: bearer tokens, and the sealing of secrets.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

// ErrUnauthenticated means that a request has no token, or one that is not known.
var ErrUnauthenticated = errors.New("the bearer token is missing or not valid; get one with slipway connect")

// Key is where the record of a token is stored.
func Key(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Mint stores a new token and returns its secret, which cannot be read again.
func Mint(ctx context.Context, s *store.Store, token store.Token) (string, error) {
	secret := "slip_" + rand.Text()
	token.ID, token.Created = deployment.NewID(), time.Now()
	return secret, s.Tokens.Put(ctx, Key(secret), token)
}

// Authenticate returns the token in a request's Authorization header.
func Authenticate(r *http.Request, tokens *store.Mirror[store.Token]) (*store.Entry[store.Token], error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, ErrUnauthenticated
	}
	token, err := tokens.Get(r.Context(), Key(strings.TrimSpace(secret)), 0)
	if errors.Is(err, store.ErrNotFound) {
		return nil, ErrUnauthenticated
	}
	return token, err
}

// MayCall reports whether a token may call a server's tools.
func MayCall(token *store.Token, server *deployment.Server) bool {
	return token.Operator || token.Team == server.Team && (token.Server == "" || token.Server == server.ID)
}
