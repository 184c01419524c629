package dashboard

import (
	"context"
	"net/http"
	"strings"
)

// input describes a field of a form.
type input struct {
	name, label, hint, placeholder string
	// kind is an <input>'s type, or textarea. It is text by default, and a field with options is a choice.
	kind    string
	options []string
	// value is what it holds at first. A checkbox is ticked if it has any.
	value    string
	required bool
	focus    bool
	// secret keeps what was typed from being sent back after a refusal, as a password never is.
	secret bool
}

type formKey struct{}

// inForm tells fields the address of the form that they are in.
func inForm(ctx context.Context, action string) context.Context {
	return context.WithValue(ctx, formKey{}, action)
}

func formOf(ctx context.Context) string {
	action, _ := ctx.Value(formKey{}).(string)
	return action
}

// posted reports whether the form being rendered is the one that was sent, and refused.
func posted(ctx context.Context) bool {
	r := visiting(ctx).r
	return r.Method == http.MethodPost && r.URL.RequestURI() == formOf(ctx)
}

// id is unique on a page whose forms each have an address of their own.
func (in input) id(ctx context.Context) string {
	return strings.ReplaceAll(formOf(ctx)+"#"+in.name, " ", "+")
}

func (in input) current(ctx context.Context) string {
	if posted(ctx) && !in.secret && in.kind != "password" {
		return visiting(ctx).input(in.name)
	}
	return in.value
}

// takeRefusal returns why the form was refused, the first time.
func (v *visit) takeRefusal() (message string) {
	message, v.refused = v.refused, ""
	return message
}
