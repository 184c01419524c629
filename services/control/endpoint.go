package control

import (
	"context"
	"io"
	"reflect"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/pkg/openapi"
)

// endpoint serves an operation. The functions that make one take its shape from the operation's types, so the
// API's description cannot differ from what it serves.
type endpoint struct {
	openapi.Shape
	serve func(context.Context, *exchange) error
}

// nothing is a request or a reply with no fields.
type nothing = struct{}

func jsonOf[T any]() openapi.Content {
	return openapi.Content{Media: openapi.JSON, Type: reflect.TypeFor[T]()}
}

// reading makes an endpoint whose request is in the query, and which writes its own reply.
func reading[Query any](reply openapi.Content, serve func(context.Context, *exchange, Query) error) endpoint {
	return endpoint{openapi.Shape{Query: reflect.TypeFor[Query](), Reply: reply}, func(ctx context.Context, x *exchange) error {
		query, err := client.ParseQuery[Query](x.r.URL.Query())
		if err != nil {
			return err
		}
		return serve(ctx, x, query)
	}}
}

// decoding is reading for a request that is in the body.
func decoding[Body any](reply openapi.Content, serve func(context.Context, *exchange, Body) error) endpoint {
	return endpoint{openapi.Shape{Body: jsonOf[Body](), Reply: reply}, func(ctx context.Context, x *exchange) error {
		var body Body
		if err := x.decode(&body); err != nil {
			return err
		}
		return serve(ctx, x, body)
	}}
}

func answering[Query, Reply any](answer func(context.Context, *exchange, Query) (Reply, error)) endpoint {
	return reading(jsonOf[Reply](), func(ctx context.Context, x *exchange, query Query) error { return x.reply(answer(ctx, x, query)) })
}

// streaming is reading for a reply of events, of which there may be none.
func streaming[Query any](serve func(context.Context, *exchange, Query) error) endpoint {
	return reading(events(), func(ctx context.Context, x *exchange, query Query) error {
		x.w.Header().Set("Content-Type", openapi.Events)
		return serve(ctx, x, query)
	})
}

func events() openapi.Content {
	return openapi.Content{Media: openapi.Events, Type: reflect.TypeFor[client.Event]()}
}

func downloading(write func(context.Context, *exchange, io.Writer) error) endpoint {
	return reading(openapi.Content{Media: openapi.Binary}, func(ctx context.Context, x *exchange, _ nothing) error {
		x.w.Header().Set("Content-Type", openapi.Binary)
		return write(ctx, x, x)
	})
}

func uploading(e endpoint) endpoint {
	e.Body.Media = openapi.Binary
	return e
}

func withoutToken(e endpoint) endpoint {
	e.Open = true
	return e
}

func ofTeam[Reply any](operation func(context.Context, Caller) (Reply, error)) endpoint {
	return answering(func(ctx context.Context, x *exchange, _ nothing) (Reply, error) { return operation(ctx, x.caller) })
}

func withQuery[Query, Reply any](operation func(context.Context, Caller, Query) (Reply, error)) endpoint {
	return answering(func(ctx context.Context, x *exchange, query Query) (Reply, error) {
		return operation(ctx, x.caller, query)
	})
}

func withBody[Body, Reply any](operation func(context.Context, Caller, Body) (Reply, error)) endpoint {
	return decoding(jsonOf[Reply](), func(ctx context.Context, x *exchange, body Body) error {
		return x.reply(operation(ctx, x.caller, body))
	})
}

// ofName is for an operation on the server, or the other thing, that the path names.
func ofName[Reply any](operation func(context.Context, Caller, string) (Reply, error)) endpoint {
	return answering(func(ctx context.Context, x *exchange, _ nothing) (Reply, error) {
		return operation(ctx, x.caller, x.name())
	})
}

func ofNameWithQuery[Query, Reply any](operation func(context.Context, Caller, string, Query) (Reply, error)) endpoint {
	return answering(func(ctx context.Context, x *exchange, query Query) (Reply, error) {
		return operation(ctx, x.caller, x.name(), query)
	})
}

func ofNameWithBody[Body, Reply any](operation func(context.Context, Caller, string, Body) (Reply, error)) endpoint {
	return decoding(jsonOf[Reply](), func(ctx context.Context, x *exchange, body Body) error {
		return x.reply(operation(ctx, x.caller, x.name(), body))
	})
}
