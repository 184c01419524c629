package fetcher

import (
	"context"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// CheckToken asks whether GitHub accepts the token, by a call that every kind of token may make and that costs nothing.
func (g GitHub) CheckToken(ctx context.Context) error {
	c, err := newClient(g)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = get(ctx, c.through(c.api).WithAuthToken(c.Token), "rate_limit", nil)
	if err != nil && status(err) != http.StatusNotFound { // an Enterprise Server may have no rate limits
		return c.explain(err, deployment.Source{})
	}
	return nil
}
