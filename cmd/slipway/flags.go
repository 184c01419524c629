package main

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

func twinOf(flag *pflag.Flag) string {
	return "SLIPWAY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// applyTwins gives each flag that the command line left out its value from the environment.
func applyTwins(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		twin := twinOf(flag)
		value := getenv(twin)
		if value == "" || flag.Changed || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if refused := flags.Set(flag.Name, value); refused != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", twin, refused))
		}
	})
	return err
}

// limit is a flag that must be above zero. Its default is whatever value holds beforehand.
type limit[T ~int | ~int64] struct {
	value         *T
	kind, example string
	parse         func(string) (T, error)
	format        func(T) string
}

func (l limit[T]) Type() string   { return l.kind }
func (l limit[T]) String() string { return l.format(*l.value) }

func (l limit[T]) Set(text string) error {
	value, err := l.parse(text)
	if err != nil || value <= 0 {
		return fmt.Errorf("use a %s above zero, such as %s", l.kind, l.example)
	}
	*l.value = value
	return nil
}

func duration(value *time.Duration) pflag.Value {
	return limit[time.Duration]{value, "duration", "90s or 5m", time.ParseDuration, time.Duration.String}
}

func number(value *int) pflag.Value {
	return limit[int]{value, "number", "4", strconv.Atoi, strconv.Itoa}
}

func size(value *int64) pflag.Value {
	parse := func(text string) (int64, error) {
		bytes, err := humanize.ParseBytes(text)
		// A bare number would be taken for bytes, which nobody means.
		if !strings.ContainsFunc(text, unicode.IsLetter) || bytes > math.MaxInt64 {
			return 0, strconv.ErrRange
		}
		return int64(bytes), err
	}
	return limit[int64]{value, "size", "512MiB or 2GiB", parse, func(n int64) string { return humanize.IBytes(uint64(n)) }}
}

// moment reads a flag that is a time or an age.
func moment(at *time.Time) func(string) error {
	return func(text string) (err error) {
		*at, err = parseSince(text, time.Now())
		return err
	}
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 14); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("use an age such as 10m or 2d, or a time such as %s", now.Format(time.RFC3339))
}

// parseSite takes an http or https URL with a host, and with no user, query or fragment.
func parseSite(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?#@") {
		return nil, false
	}
	return u, (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
