package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway-mcp/slipway/pkg/client"
)

const (
	eventsType = "text/event-stream"
	// A page is rendered again this often, or if it is costly, so seldom that it rests ten times as long as it works.
	refreshEvery = 500 * time.Millisecond
	longestRest  = 5 * time.Second
	// Proxies close a stream that stays silent.
	longestSilence = 20 * time.Second
)

// live marks its children as a region that follows the API. Keep fields that people type in outside it.
func live(id string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		children := templ.GetChildren(ctx)
		html, err := templ.ToGoHTML(templ.ClearChildren(ctx), children)
		if err != nil {
			return err
		}
		visiting(ctx).regions[id] = string(html)
		_, err = fmt.Fprintf(w, `<div id="%s" class="stack" data-live>%s</div>`, templ.EscapeString(id), html)
		return err
	})
}

// stream renders a page over and over, and sends the regions that changed. Each round asks the API as
// the visitor, so a revoked session gets nothing more.
func (v *visit) stream(show page) {
	v.w.Header().Set("Content-Type", eventsType)
	v.w.Header().Set("X-Accel-Buffering", "no")
	sent, spoke := map[string]string{}, time.Time{}
	for {
		began := time.Now()
		changed, err := v.changes(show, sent)
		if err != nil {
			// Loading the page again leads to the sign-in or the error. After a fault, the browser reconnects.
			if client.CodeOf(err).Status() < http.StatusInternalServerError {
				_ = v.write([]byte("event: reload\ndata:\n\n"))
			}
			return
		}
		rest := min(max(refreshEvery, 10*time.Since(began)), longestRest)
		if len(changed) > 0 || time.Since(spoke) > longestSilence {
			text, _ := json.Marshal(changed) // strings always encode
			spoke = time.Now()
			if v.write(fmt.Appendf(nil, "data: %s\n\n", text)) != nil {
				return
			}
		}
		select {
		case <-time.After(rest):
		case <-v.d.cfg.Draining:
			return
		case <-v.ctx.Done():
			return
		}
	}
}

// changes returns the regions that differ from those sent, and counts them as sent.
func (v *visit) changes(show page, sent map[string]string) (map[string]string, error) {
	v.regions = map[string]string{}
	shown, err := show(v)
	if err == nil {
		err = shown.body.Render(v.ctx, io.Discard)
	}
	maps.DeleteFunc(v.regions, func(id, html string) bool {
		last, was := sent[id]
		return was && last == html
	})
	maps.Copy(sent, v.regions)
	return v.regions, err
}
