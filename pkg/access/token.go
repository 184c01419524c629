package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	tokenPrefix = "slip_"
	day         = 24 * time.Hour
	maxDays     = 3650
)

// Key is where the record of a token is stored.
func Key(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Mint gives a token its id, stores it and returns its secret, which cannot be read again.
func Mint(ctx context.Context, s *store.Store, token *store.Token) (string, error) {
	secret := tokenPrefix + rand.Text()
	return secret, issue(ctx, s, secret, token)
}

func issue(ctx context.Context, s *store.Store, secret string, token *store.Token) error {
	token.ID, token.Created = deployment.NewID(), time.Now()
	return s.Tokens.Put(ctx, Key(secret), *token)
}

// Expiry returns when a token that another makes now is to expire, or zero for never. Asked is a
// lifetime such as 12h or 30d, or never, or empty for the usual one. No token outlives its maker.
func Expiry(maker *store.Token, asked string, usual time.Duration, now time.Time) (time.Time, error) {
	if maker.Session {
		maker = &store.Token{Expires: maker.Behind}
	}
	var expires time.Time
	switch asked {
	case "never":
	case "":
		expires = now.Add(usual)
		if maker.Expired(expires) {
			expires = maker.Expires
		}
	default:
		lifetime, err := time.ParseDuration(asked)
		if count, ok := strings.CutSuffix(asked, "d"); ok {
			var days uint64
			days, err = strconv.ParseUint(count, 10, 16)
			lifetime = time.Duration(days) * day
		}
		if err != nil || lifetime <= 0 || lifetime > maxDays*day {
			return expires, fmt.Errorf("%.70q is not a lifetime; give one such as 12h or 30d, up to %dd, or never", asked, maxDays)
		}
		expires = now.Add(lifetime)
	}
	if !maker.Expires.IsZero() && (expires.IsZero() || expires.After(maker.Expires)) {
		return expires, fmt.Errorf("your token expires at %s, and cannot make one that outlives it; leave out --expires, or give a shorter one", moment(maker.Expires))
	}
	return expires, nil
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
