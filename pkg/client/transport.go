package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	quickjson "github.com/segmentio/encoding/json"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// route is a path under a team, or if it has a server, under that.
type route struct {
	server *string
	action string
	query  url.Values
	// item is the name of one of the things that the action lists.
	item *string
	// platform is set for a path that is under no team.
	platform bool
}

func server(name, action string) route { return route{server: &name, action: action} }

func (c *Client) locate(to route) (string, error) {
	for _, name := range []*string{&c.team, to.server, to.item} {
		if name == nil {
			continue
		}
		if err := deployment.ValidateName(*name); err != nil {
			return "", Errorf(Invalid, "%v", err)
		}
	}
	parts := []string{"/api/v1"}
	if !to.platform {
		parts = append(parts, "teams", c.team)
	}
	if to.server != nil {
		parts = append(parts, "servers", *to.server)
	}
	parts = append(parts, to.action)
	if to.item != nil {
		parts = append(parts, *to.item)
	}
	return strings.TrimRight(c.url, "/") + path.Join(parts...) + "?" + to.query.Encode(), nil
}

func (c *Client) do(ctx context.Context, method string, to route, body io.Reader, read func(io.Reader) error) error {
	location, err := c.locate(to)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, location, body)
	if err != nil {
		return Errorf(Invalid, "%q is not a URL; give one such as http://127.0.0.1:7420", c.url)
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	} else if err != nil {
		return Errorf(Unreachable, "cannot reach slipway at %s: %v; start it with slipway up, or set SLIPWAY_URL", c.url, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	var reply Event
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) != nil || reply.Error == nil || reply.Error.Code == "" {
		return Errorf(Unreachable, "%s answered %s, and not as slipway's API does; check SLIPWAY_URL", c.url, response.Status)
	}
	return reply.Error
}

func fetch[Reply any](ctx context.Context, c *Client, method string, to route, body io.Reader) (Reply, error) {
	var reply Reply
	err := c.do(ctx, method, to, body, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err == nil {
			err = quickjson.Unmarshal(text, &reply) // with encoding/json, decoding is most of a long list's time
		}
		if err != nil {
			return c.broken(ctx, err)
		}
		return nil
	})
	return reply, err
}

func post[Reply any](ctx context.Context, c *Client, to route, request any) (reply Reply, err error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(request); err != nil {
		return reply, Errorf(Invalid, "the request is not valid JSON: %v", err)
	}
	return fetch[Reply](ctx, c, http.MethodPost, to, &body)
}

func (c *Client) stream(ctx context.Context, to route, emit func(Event) error) error {
	return c.do(ctx, http.MethodGet, to, nil, c.events(ctx, emit))
}

func (c *Client) events(ctx context.Context, emit func(Event) error) func(io.Reader) error {
	return func(r io.Reader) error {
		for events := json.NewDecoder(r); ; {
			var event Event
			switch err := events.Decode(&event); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return c.broken(ctx, err)
			case event.Error != nil:
				return event.Error
			}
			if err := emit(event); err != nil {
				return err
			}
		}
	}
}

func (c *Client) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return Errorf(Unreachable, "cannot read the answer from %s: %v; check that slipway is running there", c.url, err)
}
