package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const (
	// CallbackPath, under the public URL, is where the identity provider sends browsers back.
	CallbackPath = "/callback"

	oidcPath     = signInPath + "/oidc"
	finishPath   = oidcPath + "/finish"
	oidcLifetime = 10 * time.Minute
	// maxTeams fit in a cookie, however long their names.
	maxTeams = 50
)

func (d *Dashboard) oidcRoutes() {
	d.open("GET "+oidcPath, startOIDC)
	d.open("GET "+finishPath, finishOIDC)
}

// oidcURL is absolute, so that the cookie is set on the host that the browser will come back to.
func (d *Dashboard) oidcURL(next string) string { return d.cfg.URL + withNext(oidcPath, next) }

// Callback passes the provider's answer on to the dashboard, which may be at another address than the public one.
func (d *Dashboard) Callback(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	http.Redirect(w, r, d.cfg.URL+finishPath+"?"+r.URL.Query().Encode(), http.StatusSeeOther)
}

func startOIDC(v *visit) error {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	provider, err := v.client("", store.DefaultTeam).StartSignIn(v.ctx, client.SignInStart{
		Redirect: v.d.cfg.PublicURL + CallbackPath, State: state, Challenge: oauth2.S256ChallengeFromVerifier(verifier),
	})
	if err != nil {
		return err
	}
	v.setCookie(oidcCookie, url.Values{"state": {state}, "verifier": {verifier}, "next": {local(v.query("next"))}}.Encode(), oidcLifetime)
	return v.redirect(provider.URL)
}

func finishOIDC(v *visit) error {
	begun, _ := url.ParseQuery(v.cookie(oidcCookie))
	err := v.acceptAnswer(begun)
	if refusal, known := errors.AsType[*client.Error](err); known {
		// The next try forgets the page that was asked for, whose team may be what was refused.
		v.refused = refusal.Message
		return v.show(refusal.Code.Status(), func(v *visit) (view, error) { return signInView(v, "/"), nil })
	} else if err != nil {
		return err
	}
	return v.redirect(local(begun.Get("next")))
}

func (v *visit) acceptAnswer(begun url.Values) error {
	if state := begun.Get("state"); state == "" || state != v.query("state") {
		return client.Errorf(client.Invalid, "this sign-in was not begun in this browser in the last %.0f minutes; start again", oidcLifetime.Minutes())
	}
	v.clearCookie(oidcCookie)
	if v.query("code") == "" {
		reason := cmp.Or(v.query("error_description"), v.query("error"))
		return client.Errorf(client.Forbidden, "the identity provider refused: %.300q; try again, or ask its administrator", reason)
	}
	reply, err := v.client("", store.DefaultTeam).SignIn(v.ctx, client.SignInRequest{
		Redirect: v.d.cfg.PublicURL + CallbackPath, Code: v.query("code"), Verifier: begun.Get("verifier"), Team: teamIn(begun.Get("next")),
	})
	if err != nil {
		return err
	}
	login := reply.Token
	err = v.trade(login.Secret, reply.Teams)
	// Nobody holds this token, so the worst that it can do if left is to show in a list.
	_, _ = v.client(login.Secret, login.Team).RemoveTokenWith(context.WithoutCancel(v.ctx), login.ID, client.KeepMade)
	return err
}

// providerTeams are the teams that the identity provider gave the visitor. A session is for one of them,
// and switching asks the provider again, so the list grants nothing.
func (v *visit) providerTeams() []string {
	return strings.FieldsFunc(v.cookie(teamsCookie), func(r rune) bool { return r == '/' })
}

func (v *visit) keepProviderTeams(teams []string, life time.Duration) {
	if len(teams) == 0 {
		v.clearCookie(teamsCookie)
		return
	}
	v.setCookie(teamsCookie, strings.Join(teams[:min(len(teams), maxTeams)], "/"), life)
}
