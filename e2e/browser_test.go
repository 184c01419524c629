//go:build linux

package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// chromium is the one browser. The first tab starts it, and the last test that asked for it stops it.
var chromium struct {
	sync.Mutex
	users int
	ctx   context.Context
	stop  func()
}

// browserTest takes the place of t.Parallel in a test that opens tabs.
func browserTest(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip("SKIPPED: the dashboard in a browser; install chromium")
	}
	chromium.Lock()
	chromium.users++
	chromium.Unlock()
	t.Cleanup(func() {
		chromium.Lock()
		defer chromium.Unlock()
		if chromium.users--; chromium.users == 0 && chromium.ctx != nil {
			chromium.stop()
			chromium.ctx = nil
		}
	})
	t.Parallel()
}

func startChromium(t *testing.T) context.Context {
	t.Helper()
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.ctx == nil {
		allocator, free := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath("chromium"), chromedp.StartTimeout(patience), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			// It reaches nothing but loopback.
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.*"))...)
		ctx, cancel := chromedp.NewContext(allocator)
		chromium.ctx, chromium.stop = ctx, func() { cancel(); free() }
		check(t, chromedp.Do(ctx))
	}
	return chromium.ctx
}

// tab has cookies of its own. Anything in its console fails the test, but for the status of a page itself.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(startChromium(t), chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type != "debug" && (m.Source != "network" || strings.Contains(m.URL, "/assets/")) {
				t.Errorf("the console says: %s", m)
			}
		}
	})
	t.Cleanup(func() { cancel(); reading.Wait() })
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 750))
	return b
}

func inTab[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	check(b.t, err)
	return value
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	inTab(b, chromedp.Steps(steps...))
}

func (b tab) open(address string) { b.t.Helper(); b.do(chromedp.Navigate(address)) }

func (b tab) location() string { b.t.Helper(); return inTab(b, chromedp.Location()) }

// click takes the visible link, button or menu whose text ends so.
func (b tab) click(text string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.JSPath(`[...document.querySelectorAll("a, button, summary")].find(e => e.checkVisibility() && e.textContent.trim().endsWith(` + strconv.Quote(text) + `))`)))
}

// focused is the text or else the name of what has the focus, if that is outlined and nothing covers it.
func (b tab) focused() string {
	b.t.Helper()
	return inTab(b, chromedp.Evaluate[string](`{
		const e = document.activeElement, cover = document.querySelector(":popover-open, .menu[open]");
		getComputedStyle(e).outlineStyle != "none" && (!cover || cover.contains(e)) ? e.textContent.trim() || e.name || "" : "";
	}`))
}

// tabTo presses Tab until the focus is seen on something whose text or name is this.
func (b tab) tabTo(text string) {
	b.t.Helper()
	var passed []string
	for now := b.focused(); now != text; now = b.focused() {
		if passed = append(passed, now); len(passed) > 60 {
			b.t.Fatalf("Tab never reached %q, but %q", text, passed)
		}
		b.do(chromedp.KeyEvent("\t"))
	}
}

// enter is click, by keyboard.
func (b tab) enter(text string) {
	b.t.Helper()
	b.tabTo(text)
	b.do(chromedp.KeyEvent("\r"))
}

func (b tab) fill(name, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("[name="+strconv.Quote(name)+"]"), text))
}

// choose picks an option of the first choice of a name that is within what a selector matches.
func (b tab) choose(within, name, option string) {
	b.t.Helper()
	b.do(chromedp.SetValue(chromedp.CSS(within+" select[name="+strconv.Quote(name)+"]"), option))
}

func (b tab) html() string {
	b.t.Helper()
	return inTab(b, chromedp.Evaluate[string]("document.documentElement.outerHTML"))
}

// visitor is a session without a browser, for what needs no rendering.
type visitor struct {
	t *testing.T
	*http.Client
}

func (p platform) visit(t *testing.T) visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	check(t, err)
	v := visitor{t, &http.Client{Jar: jar}}
	code, _ := v.read(v.PostForm(p.URL+"/sign-in", url.Values{"token": {p.Token}}))
	equal(t, code, http.StatusOK)
	return v
}

func (v visitor) get(address string) (code int, body string) {
	v.t.Helper()
	return v.read(v.Get(address))
}

func (v visitor) read(response *http.Response, err error) (code int, body string) {
	v.t.Helper()
	check(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(v.t, err)
	return response.StatusCode, string(text)
}

// sees waits until a loaded page shows all of some texts, through any navigation.
func (b tab) sees(texts ...string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for shown := ""; ; time.Sleep(50 * time.Millisecond) {
		if now, err := chromedp.Run(ctx, chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`)); err == nil {
			shown = now
		}
		missing := false
		for _, text := range texts {
			missing = missing || !strings.Contains(shown, text)
		}
		if !missing {
			return
		} else if ctx.Err() != nil {
			b.t.Fatalf("the page never showed %q, but:\n%s", texts, shown)
		}
	}
}

// signIn follows a link from slipway dashboard.
func (b tab) signIn(p platform, flags ...string) {
	b.t.Helper()
	b.open(strings.TrimSpace(p.run(b.t, append([]string{"dashboard"}, flags...)...)))
	b.click("Open the dashboard")
	b.sees("What the team")
}

// screenshot saves the page in light, in dark and on a phone, if SCREENSHOTS names a folder.
func (b tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("SCREENSHOTS")
	if dir == "" {
		return
	}
	check(b.t, os.MkdirAll(dir, 0o755))
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 390}, {"dark", "dark", 1200}, {"light", "light", 1200}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		check(b.t, err)
		b.do(chromedp.EmulateViewport(look.width, 750))
		check(b.t, os.WriteFile(filepath.Join(dir, name+"-"+look.name+".png"), inTab(b, chromedp.FullScreenshot(100)), 0o644))
	}
}
