package dashboard

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const (
	sessionCookie = "session"
	teamsCookie   = "teams"
	oidcCookie    = "oidc"
	flashCookie   = "flash"
)

// cookies is how one platform's are named and sent.
type cookies struct {
	prefix string
	secure bool
}

// newCookies puts the address in the names, since browsers share cookies between a host's ports.
func newCookies(address *url.URL) cookies {
	sum := sha256.Sum256([]byte(address.Host))
	c := cookies{prefix: fmt.Sprintf("slipway-%x-", sum[:4]), secure: address.Scheme == "https"}
	if c.secure {
		c.prefix = "__Host-" + c.prefix
	}
	return c
}

// SessionCookie is the name of the cookie that holds a visitor's token.
func (d *Dashboard) SessionCookie() string { return d.cookies.prefix + sessionCookie }

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(v.d.cookies.prefix + name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie uses Lax, as Strict would lose the session on a link from GitHub or a return from the provider.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.d.cookies.prefix + name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.d.cookies.secure, SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) clearCookie(name string) { v.setCookie(name, "", -time.Second) }
