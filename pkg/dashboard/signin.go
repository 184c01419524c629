package dashboard

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const signInPath = "/sign-in"

func (d *Dashboard) signInRoutes() {
	d.open("GET "+signInPath, func(v *visit) error { return v.show(http.StatusOK, signInPage) })
	d.open("POST "+signInPath, func(v *visit) error { return v.submit(signInPage, pasteToken) })
	// Only the POST spends a link, so a chat's preview of it does not.
	d.open("GET "+client.LinkPath, func(v *visit) error { return v.show(http.StatusOK, linkPage) })
	d.open("POST "+client.LinkPath, func(v *visit) error { return v.submit(signInPage, followLink) })
	d.open("POST /sign-out", func(v *visit) error { return v.submit(signInPage, signOut) })
}

func signInPage(v *visit) (view, error) {
	return signInView(v, cmp.Or(v.input("next"), v.query("next"))), nil
}

func signInView(v *visit, next string) view {
	return view{title: "Sign in", body: signInChoices(v.d, local(next))}
}

func linkPage(v *visit) (view, error) {
	next := "/"
	if team := v.query("team"); team != "" {
		next = teamURL(team)
	}
	return view{title: "Sign in", body: linkForm(v.query("code"), next)}, nil
}

func followLink(v *visit) (to, flash string, err error) {
	return local(v.input("next")), "", v.openSession(v.input("code"), nil)
}

func pasteToken(v *visit) (to, flash string, err error) {
	token := strings.TrimSpace(strings.TrimPrefix(v.input("token"), "\uFEFF"))
	return local(v.input("next")), "", v.trade(token, nil)
}

// trade opens a session for the holder of a token, so that the browser never keeps a lasting one.
func (v *visit) trade(token string, teams []string) error {
	me, err := v.client(token, store.DefaultTeam).Me(v.ctx)
	if err != nil {
		return err
	}
	link, err := v.client(token, cmp.Or(me.Team, store.DefaultTeam)).SignInLink(v.ctx)
	if err != nil {
		return err
	}
	return v.openSession(link.Code, teams)
}

// openSession spends a link, and ends the session that the new one replaces.
func (v *visit) openSession(code string, teams []string) error {
	session, err := v.client("", store.DefaultTeam).OpenSession(v.ctx, code)
	if err != nil {
		return err
	}
	if old := v.cookie(sessionCookie); old != "" {
		_ = v.client(old, store.DefaultTeam).EndSession(v.ctx) // it may have ended already
	}
	life := time.Until(session.Expires)
	v.setCookie(sessionCookie, session.Secret, life)
	v.keepProviderTeams(teams, life)
	return nil
}

func signOut(v *visit) (to, flash string, err error) {
	// A session that has ended already, or a cookie that is none, is only forgotten.
	err = v.client(v.cookie(sessionCookie), store.DefaultTeam).EndSession(v.ctx)
	if code := client.CodeOf(err); err != nil && code != client.Unauthenticated && code != client.Invalid {
		return "", "", err
	}
	v.clearCookie(sessionCookie)
	v.clearCookie(teamsCookie)
	return signInPath, "You are signed out.", nil
}
