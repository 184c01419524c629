package dashboard

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/client"
)

// These test the frame with a page of their own. The real pages meet the real API in cmd/slipway and e2e.

const markup = `<script>"x"</script>`

func with(parent templ.Component, children ...templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return parent.Render(templ.WithChildren(ctx, templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
			return templ.Join(children...).Render(templ.ClearChildren(ctx), w)
		})), w)
	})
}

func sampler(v *visit) (view, error) {
	_, pages := paginate(v, make([]int, 120))
	return view{title: markup, body: templ.Join(
		with(pageHeader("Sampler", markup), confirm("/sampler/remove", "Remove", "Remove "+markup+"?")),
		tabs("Sampler", "Logs", link{"Releases", serverURL("a", "b")}, link{"Logs", deploymentURL("a", "b", 1)}),
		with(card("Add"), with(form("/sampler/add"),
			field(input{name: "name", label: "Name", hint: "A hint."}),
			field(input{name: "value", label: "Value", kind: "textarea", secret: true}),
			field(input{name: "role", label: "Role", options: []string{"member", "admin"}}),
			field(input{name: "shared", label: "Shared", kind: "checkbox"}))),
		with(form("/sampler/other"), field(input{name: "name", label: "Name", value: "untouched"})),
		with(live("log"), logView("lines", []bus.Line{{Text: "\x1b[31mred " + markup}}), codeBlock(markup)),
		pager(pages),
	)}, nil
}

func newSampler(t *testing.T, cfg Config) *Dashboard {
	t.Helper()
	cfg.Log = slog.New(slog.DiscardHandler)
	cfg.API = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id":"1","team":"default","member":"admin","role":"admin"}`)
	})
	d, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	act := func(v *visit) (to, flash string, err error) {
		if v.input("name") != "good" {
			err = client.Errorf(client.Exists, "that name is taken")
		}
		return "/sampler", "Added; " + markup, err
	}
	d.page("/sampler", sampler)
	d.form("/sampler/add", sampler, act)
	d.form("/sampler/remove", sampler, act)
	return d
}

func send(d *Dashboard, method, path, form string, change ...func(*http.Request)) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, strings.NewReader(form)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.AddCookie(&http.Cookie{Name: d.SessionCookie(), Value: "token"})
	for _, c := range change {
		c(r)
	}
	d.ServeHTTP(w, r)
	return w
}

// expect checks a status, and that the body matches each pattern, or if it begins with !, does not.
func expect(t *testing.T, w *httptest.ResponseRecorder, status int, patterns ...string) {
	t.Helper()
	if w.Code != status {
		t.Errorf("got %d, want %d", w.Code, status)
	}
	for _, pattern := range patterns {
		if bare, unwanted := strings.CutPrefix(pattern, "!"); regexp.MustCompile(bare).MatchString(w.Body.String()) == unwanted {
			t.Errorf("%s does not hold for:\n%s", pattern, w.Body)
		}
	}
}

func TestARefusedFormKeepsItsInputButNoSecret(t *testing.T) {
	d := newSampler(t, Config{URL: "http://localhost"})
	expect(t, send(d, "POST", "/sampler/add", "name=typed&value=hunter2&role=admin&shared=on"), 409,
		`action="/sampler/add"><p class="notice bad"[^>]*>that name is taken`, `!taken(?s).*taken`,
		`value="typed"`, `value="untouched"`, `value="admin" selected`, `"checkbox" checked`, `!hunter2`, `!data-follow`)
	expect(t, send(d, "POST", "/sampler/remove", ""), 409, `that name is taken.*<h1>Sampler`)
	expect(t, send(d, "POST", "/sampler/add", "name="+strings.Repeat("x", client.MaxRequest)), 413, "send less")
	expect(t, send(d, "POST", "/sampler/add", "name=%zz"), 400, "send it again")
}

func TestTextStaysText(t *testing.T) {
	d := newSampler(t, Config{URL: "http://localhost"})
	done := send(d, "POST", "/sampler/add", "name=good")
	expect(t, done, 303)
	flash, _ := http.ParseSetCookie(done.Header().Get("Set-Cookie"))
	w := send(d, "GET", "/sampler", "", func(r *http.Request) { r.AddCookie(flash) })
	expect(t, w, 200, `Added; &lt;script`, `<span>red &lt;script`, `!<script>`, `!\x1b`, `data-follow`)
	if !strings.Contains(w.Header().Get("Set-Cookie"), "Max-Age=0") {
		t.Error("the flash would be shown again")
	}
}

func TestPagesOfAList(t *testing.T) {
	d := newSampler(t, Config{URL: "http://localhost"})
	expect(t, send(d, "GET", "/sampler?page=2&q=a", ""), 200, "51–100 of 120", `/sampler\?page=1&amp;q=a`, `/sampler\?page=3&amp;q=a`)
	expect(t, send(d, "GET", "/sampler?page=99999999999999999999", ""), 200, "101–120 of 120", "!Next")
	expect(t, send(d, "GET", "/sampler?page=-1", ""), 200, "1–50 of 120", "!Previous")
}

func TestAStreamEndsAtShutdown(t *testing.T) {
	draining := make(chan struct{})
	close(draining)
	d := newSampler(t, Config{URL: "http://localhost", Draining: draining})
	expect(t, send(d, "GET", "/sampler", "", func(r *http.Request) { r.Header.Set("Accept", eventsType) }), 200, `^data: \{"log":.*red.*\}\n\n$`, "!Sampler")
}

func TestOnlyAssetsAreCached(t *testing.T) {
	d := newSampler(t, Config{URL: "http://localhost"})
	for path, want := range map[string]string{d.assets.url(".css"): "immutable", "/assets/0.css": "no-store", "/sampler": "no-store", "/none": "no-store"} {
		header := send(d, "GET", path, "").Header()
		if !strings.HasSuffix(header.Get("Cache-Control"), want) || !strings.Contains(header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s has %v", path, header)
		}
	}
}

func TestCookiesSuitTheAddress(t *testing.T) {
	cookie := func(address string) string {
		return send(newSampler(t, Config{URL: address}), "POST", "/sampler/add", "name=good").Header().Get("Set-Cookie")
	}
	if secure := cookie("https://example.com"); !strings.HasPrefix(secure, "__Host-") || !strings.Contains(secure, "; Secure") {
		t.Errorf("under https: %s", secure)
	}
	if one := cookie("http://localhost:1"); one == cookie("http://localhost:2") || strings.Contains(one, "Secure") {
		t.Errorf("on two ports: %s", one)
	}
}

func TestTheAPIHearsWhereTheBrowserIs(t *testing.T) {
	d, heard := newSampler(t, Config{URL: "http://localhost"}), ""
	d.cfg.API = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		heard = r.RemoteAddr + " " + r.Header.Get("X-Forwarded-For")
	})
	send(d, "POST", client.LinkPath, "", func(r *http.Request) {
		r.RemoteAddr = "127.0.0.2:1"
		r.Header.Set("X-Forwarded-For", "127.0.0.3")
	})
	if heard != "127.0.0.2:1 127.0.0.3" {
		t.Errorf("it heard %q", heard)
	}
}

func TestRelativeTimes(t *testing.T) {
	now := time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC)
	for gap, want := range map[time.Duration]string{
		time.Second: "just now", -time.Minute: "1 minute ago", 150 * time.Minute: "in 2 hours", -49 * time.Hour: "2 days ago", -61 * 24 * time.Hour: "1 Apr 2020",
	} {
		if got := relative(now.Add(gap), now); got != want {
			t.Errorf("%v: got %q, want %q", gap, got, want)
		}
	}
}

func FuzzLocalStaysOnThisHost(f *testing.F) {
	for _, seed := range []string{"", "//example.com", "///example.com", `/\example.com`, "/\t/example.com", "https://example.com", "/a/..//example.com", "/%2fexample.com", "/sign-in/oidc", "javascript:x"} {
		if f.Add(seed); local(seed) != "/" {
			f.Errorf("%q became %q", seed, local(seed))
		}
	}
	if kept := "/teams/a?page=2"; local(kept) != kept {
		f.Errorf("%q became %q", kept, local(kept))
	}
	f.Fuzz(func(t *testing.T, address string) {
		got := local(address)
		if u, err := url.Parse(got); err != nil || u.Host != "" || u.Scheme != "" || !regexp.MustCompile(`^/($|[^/\\\s])`).MatchString(got) {
			t.Errorf("%q became %q", address, got)
		}
	})
}
