package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	signatureHeader = "X-Hub-Signature-256"
	maxBody         = 25 << 20 // GitHub sends nothing larger
	readTimeout     = 30 * time.Second

	// Anyone can send a body, so only this many of this size are in memory at once. The others are
	// verified as they stream past: strangers can neither fill the memory nor keep GitHub out.
	maxKeeping = 32
	maxKept    = 512 << 10
)

// readSigned verifies a request's body, and returns it. One of more than keep bytes is returned as nil.
func readSigned(w http.ResponseWriter, r *http.Request, secret string, keep int64) ([]byte, error) {
	// This fails only where there is no connection that a slow sender could hold, as in a test's recorder.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	tooLarge := refusal{http.StatusRequestEntityTooLarge, "a delivery may have 25 MiB at most"}
	digits, labelled := strings.CutPrefix(r.Header.Get(signatureHeader), "sha256=")
	signature, err := hex.DecodeString(digits)
	switch {
	case secret == "":
		return nil, refusal{http.StatusUnauthorized, "slipway has no webhook secret; run slipway github setup, or set SLIPWAY_GITHUB_WEBHOOK_SECRET"}
	case r.ContentLength > maxBody:
		return nil, tooLarge
	case !labelled || err != nil || len(signature) != sha256.Size:
		return nil, refusal{http.StatusUnauthorized, "there is no valid " + signatureHeader + "; give the webhook its secret on GitHub"}
	}

	mac := hmac.New(sha256.New, []byte(secret))
	stream := io.TeeReader(http.MaxBytesReader(w, r.Body, maxBody), mac)
	body, keepErr := io.ReadAll(io.LimitReader(stream, keep))
	rest, restErr := io.Copy(io.Discard, stream)
	_, over := errors.AsType[*http.MaxBytesError](restErr)
	switch {
	case over:
		return nil, tooLarge
	case keepErr != nil || restErr != nil:
		return nil, refusal{http.StatusBadRequest, "the body broke off, or came too slowly"}
	case !hmac.Equal(mac.Sum(nil), signature):
		return nil, refusal{http.StatusUnauthorized, "the signature is wrong; give GitHub and slipway the same webhook secret"}
	case rest > 0:
		return nil, nil
	}
	return body, nil
}
