package dashboard

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// patience is how long a browser may take to send a form, or to accept what is written.
const patience = time.Minute

// view is what goes inside the layout.
type view struct {
	title   string
	section string // the label of its entry in the navigation
	body    templ.Component
}

// page reads what a view needs from the API. It changes nothing, since live updates call it again and again.
type page func(*visit) (view, error)

// action does what a form asks, and says where to go next and what to say there, if anything.
type action func(*visit) (to, flash string, err error)

// page adds a page for visitors who are signed in. The path's {team}, if any, is the one that v.api acts on.
func (d *Dashboard) page(path string, show page) {
	// A stream renders the page many times, and checks the session each time.
	checked := func(v *visit) (view, error) {
		if err := v.authenticate(); err != nil {
			return view{}, err
		}
		return show(v)
	}
	d.open("GET "+path, func(v *visit) error {
		if v.r.Header.Get("Accept") == eventsType {
			v.stream(checked)
			return nil
		}
		return v.show(http.StatusOK, checked)
	})
}

// form adds the target of a form that a page shows. The path needs every wildcard that the page reads.
func (d *Dashboard) form(path string, on page, act action) {
	d.signedIn("POST "+path, func(v *visit) error { return v.submit(on, act) })
}

// formPage adds the target of a form whose result is a page, as it holds what no address may: a new token, or a plan.
func (d *Dashboard) formPage(path string, on, result page) {
	d.signedIn("POST "+path, func(v *visit) error {
		if !v.isUpload() { // an upload is streamed by result
			if err := v.parseForm(); err != nil {
				return err
			}
		}
		shown, err := result(v)
		if err != nil {
			return v.refuse(on, err)
		}
		return v.show(http.StatusOK, func(*visit) (view, error) { return shown, nil })
	})
}

// signedIn adds a route that needs a session.
func (d *Dashboard) signedIn(pattern string, serve func(*visit) error) {
	d.open(pattern, func(v *visit) error {
		if err := v.authenticate(); err != nil {
			return err
		}
		return serve(v)
	})
}

// open adds a route that needs no session.
func (d *Dashboard) open(pattern string, serve func(*visit) error) {
	d.patterns = append(d.patterns, pattern)
	d.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := d.begin(w, r)
		if d.origins.Check(r) != nil {
			v.fail(client.Errorf(client.Forbidden, "another site sent this form, so nothing was done; use the dashboard's own page"))
		} else if err := serve(v); err != nil {
			v.fail(err)
		}
	})
}

// submit runs an action. If the API refuses it, the page comes back with the reason and the input.
func (v *visit) submit(on page, act action) error {
	if err := v.parseForm(); err != nil {
		return err
	}
	to, flash, err := act(v)
	if err != nil {
		return v.refuse(on, err)
	}
	if flash != "" {
		v.setCookie(flashCookie, url.QueryEscape(clip(flash, maxFlash)), time.Minute)
	}
	return v.redirect(to)
}

func (v *visit) parseForm() error {
	conn := http.NewResponseController(v.w)
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, client.MaxRequest)
	err := v.r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return client.Errorf(client.TooLarge, "a form may hold %s; go back and send less", client.Size(client.MaxRequest))
	} else if err != nil {
		return client.Errorf(client.Invalid, "the form did not arrive whole; go back and send it again")
	}
	_ = conn.SetReadDeadline(time.Time{}) // or it would cancel a long action
	return nil
}

// refuse brings a form's page back with the API's reason.
func (v *visit) refuse(on page, err error) error {
	refusal, known := errors.AsType[*client.Error](err)
	if !known {
		return err
	}
	v.refused = refusal.Message
	return v.show(refusal.Code.Status(), on)
}
