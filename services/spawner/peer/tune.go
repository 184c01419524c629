package peer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
)

// tuneFor bounds each wait for a process to accept a setting. Calls go on if it does not.
const tuneFor = 5 * time.Second

// lowerLevel has a legacy process log at the most verbose level that any client has wanted.
func (p *Peer) lowerLevel(ctx context.Context, client mcp.Client) {
	if client.LogLevel == "" || p.modern || !p.offers("logging") {
		return
	}
	p.tuning.Lock()
	defer p.tuning.Unlock()
	if p.level == "" || mcp.Severity(client.LogLevel) < mcp.Severity(p.level) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tuneFor)
		defer cancel()
		p.level = client.LogLevel
		_, _ = p.request(ctx, mcp.SetLevel, `{"level":`+mcp.JSON(p.level)+`}`)
	}
}

// Subscribe has the process report changes to its lists, and to the sorted resources that wanted
// returns and no others. It gives the process's refusals, by resource.
func (p *Peer) Subscribe(ctx context.Context, wanted func() []string) map[string]error {
	p.tuning.Lock()
	defer p.tuning.Unlock()
	ctx, cancel := context.WithTimeout(ctx, tuneFor)
	defer cancel()
	uris := wanted()
	if p.modern {
		p.relisten(ctx, uris)
		return nil
	}
	refusals := map[string]error{}
	for _, uri := range p.subscriptions {
		if _, kept := slices.BinarySearch(uris, uri); !kept {
			_, _ = p.request(ctx, mcp.Unsubscribe, `{"uri":`+mcp.JSON(uri)+`}`) // its updates go to nobody either way
		}
	}
	for _, uri := range uris {
		if _, known := slices.BinarySearch(p.subscriptions, uri); !known {
			_, refusals[uri] = p.request(ctx, mcp.Subscribe, `{"uri":`+mcp.JSON(uri)+`}`)
		}
	}
	p.subscriptions = slices.DeleteFunc(uris, func(uri string) bool { return refusals[uri] != nil })
	return refusals
}

func (p *Peer) relisten(ctx context.Context, uris []string) {
	changes := p.offers("tools.listChanged") || p.offers("prompts.listChanged") || p.offers("resources.listChanged")
	if slices.Equal(uris, p.subscriptions) && (p.listen != nil || !changes) {
		return
	}
	if p.listen != nil {
		p.cancel(p.listen, errors.New("the subscriptions have changed"))
	}
	filter := `{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true}`
	if len(uris) > 0 {
		filter = mcp.Set(filter, "resourceSubscriptions", mcp.JSON(uris))
	}
	var err error
	if p.listen, err = p.begin(ctx, mcp.Client{}, p.compose(mcp.Listen, `{"notifications":`+filter+`}`)); err == nil {
		p.subscriptions = uris
		_, _ = p.next(ctx, p.listen) // the acknowledgement, after which no update is missed
	}
}
