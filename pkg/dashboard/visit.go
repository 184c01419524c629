package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/store"
)

const maxFlash = 300

// visit is one request from a browser.
type visit struct {
	// These are for pages. All but ctx are set once the visitor is known.
	ctx  context.Context
	api  *client.Client
	me   client.Token
	team string

	d *Dashboard
	w http.ResponseWriter
	r *http.Request
	// refused is the reason for refusing the posted form, until something has shown it.
	refused string
	// regions has the HTML of the live regions, by id, as last rendered.
	regions map[string]string
}

type visitKey struct{}

// visiting gives a template the visit that it is rendered for.
func visiting(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

func (d *Dashboard) begin(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{d: d, w: w, r: r, regions: map[string]string{}}
	v.ctx = context.WithValue(r.Context(), visitKey{}, v)
	return v
}

// path is a wildcard of the route.
func (v *visit) path(name string) string { return v.r.PathValue(name) }

// query is a parameter of the URL.
func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// input is a field of the posted form, with the line ends that were typed: browsers send each as CRLF.
func (v *visit) input(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

// isAdmin is for leaving out what the API would refuse. It guards nothing.
func (v *visit) isAdmin() bool { return !v.me.Role.Below(store.RoleAdmin) }

func (v *visit) signedIn() bool { return v.me.ID != "" }

// client tells the API where the browser is, or all visitors would share one allowance of sign-ins.
func (v *visit) client(token, team string) *client.Client {
	return client.InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = v.r.RemoteAddr
		r.TLS = v.r.TLS
		r.Header["X-Forwarded-For"] = v.r.Header["X-Forwarded-For"]
		v.d.cfg.API.ServeHTTP(w, r)
	}), token, team)
}

// errOtherTeam is for a team that the identity provider gives the visitor, but that this session is not for.
// Switching takes a click, or two windows on two teams would take the session from each other for ever.
var errOtherTeam = client.Errorf(client.Forbidden, "this page is of another of your teams than the one that you are signed in to")

func (v *visit) authenticate() (err error) {
	token := v.cookie(sessionCookie)
	if token == "" {
		return client.Errorf(client.Unauthenticated, "sign in first")
	}
	if v.me, err = v.client(token, store.DefaultTeam).Me(v.ctx); err != nil {
		return err
	}
	v.team = cmp.Or(v.path("team"), v.me.Team, store.DefaultTeam)
	v.api = v.client(token, v.team)
	if v.team != v.me.Team && slices.Contains(v.providerTeams(), v.team) {
		return errOtherTeam
	}
	return nil
}

// teams are those that the visitor can switch to.
func (v *visit) teams() []string {
	if v.me.Team != "" {
		return v.providerTeams()
	}
	teams, _ := v.client(v.cookie(sessionCookie), store.DefaultTeam).Teams(v.ctx) // the page is of use without them
	var names []string
	for _, team := range teams {
		names = append(names, team.Name)
	}
	return names
}

// switchURL goes by way of the identity provider if the session is for one team only.
func (v *visit) switchURL(team string) string {
	if v.me.Team == "" || v.me.Team == team {
		return teamURL(team)
	}
	return v.d.oidcURL(teamURL(team))
}

// show renders all of a page before it sends any, so that an error still gets its status.
func (v *visit) show(status int, p page) error {
	shown, err := p(v)
	if err != nil {
		return err
	}
	// The body comes first, since the layout shows a refusal that no form of the body has.
	body, err := templ.ToGoHTML(v.ctx, shown.body)
	if err != nil {
		return err
	}
	shown.body = templ.Raw(body)
	var whole bytes.Buffer
	if err := layout(v, shown, v.takeFlash()).Render(v.ctx, &whole); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_ = v.write(whole.Bytes()) // fails only if the browser has left
	return nil
}

func (v *visit) write(p []byte) error {
	conn := http.NewResponseController(v.w)
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	defer conn.SetWriteDeadline(time.Time{}) //nolint:errcheck // a stream may rest between events
	if _, err := v.w.Write(p); err != nil {
		return err
	}
	return conn.Flush()
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) takeFlash() string {
	flash, _ := url.QueryUnescape(v.cookie(flashCookie))
	if flash != "" {
		v.clearCookie(flashCookie)
	}
	return flash
}

// fail sends the visitor to sign in, or else shows the error page.
func (v *visit) fail(err error) {
	problem, known := errors.AsType[*client.Error](err)
	if !known {
		if v.ctx.Err() == nil {
			v.d.cfg.Log.Error("a page failed", "route", v.r.Pattern, "error", err)
		}
		problem = client.Errorf(client.Internal, "this page could not be made; try again, and if it lasts, have the operator read the log")
	}
	if problem.Code == client.Unauthenticated {
		_ = v.redirect(withNext(signInPath, v.here()))
		return
	}
	// The team in the URL may be the very thing that is not there.
	v.team = cmp.Or(v.me.Team, store.DefaultTeam)
	if v.show(problem.Code.Status(), func(*visit) (view, error) { return errorView(v, problem), nil }) != nil {
		http.Error(v.w, problem.Message, problem.Code.Status())
	}
}

// here is the page that the visitor is on: for a form, the one that it was sent from.
func (v *visit) here() string {
	if v.r.Method != http.MethodPost {
		return v.r.URL.RequestURI()
	}
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return "/"
	}
	return from.RequestURI()
}
