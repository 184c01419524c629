package client

import (
	"fmt"
	"iter"
	"net/url"
	"reflect"
	"strconv"
	"time"
)

// Parameters yields the fields of a request that travel in the query: those with a tag that names them.
func Parameters(request reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for _, field := range reflect.VisibleFields(request) {
			if name := field.Tag.Get("query"); name != "" && !yield(name, field) {
				return
			}
		}
	}
}

func queryOf(request any) url.Values {
	query, fields := url.Values{}, reflect.ValueOf(request)
	for name, field := range Parameters(fields.Type()) {
		value := fields.FieldByIndex(field.Index)
		if at, ok := reflect.TypeAssert[time.Time](value); ok && !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		} else if !ok && !value.IsZero() {
			query.Set(name, fmt.Sprint(value))
		}
	}
	return query
}

// ParseQuery returns the request that a query holds. An empty parameter counts as absent.
func ParseQuery[Request any](query url.Values) (request Request, err error) {
	fields := reflect.ValueOf(&request).Elem()
	for name, field := range Parameters(fields.Type()) {
		text := query.Get(name)
		if text == "" {
			continue
		}
		value := fields.FieldByIndex(field.Index)
		var wanted string
		switch to := value.Addr().Interface().(type) {
		case *bool:
			*to, err = strconv.ParseBool(text)
			wanted = "true or false"
		case *int:
			*to, err = strconv.Atoi(text)
			wanted = "a whole number"
		case *time.Time:
			*to, err = time.Parse(time.RFC3339Nano, text)
			wanted = "a time such as 2006-01-02T15:04:05Z"
		default:
			value.SetString(text)
		}
		if err != nil {
			return request, Errorf(Invalid, "%s is %.70q; give %s", name, text, wanted)
		}
	}
	return request, nil
}
