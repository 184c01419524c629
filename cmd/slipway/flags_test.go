package main

import (
	"testing"
	"time"
)

func TestSinceTakesAnAgeOrALocalTime(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"90m":                  "2030-01-31 08:30:00",
		"2d":                   "2030-01-29 10:00:00",
		"2030-01-30":           "2030-01-29 22:00:00",
		"2030-01-30 09:00:00":  "2030-01-30 07:00:00",
		"2030-01-30T09:00:00Z": "2030-01-30 09:00:00",
	} {
		if got, err := parseSince(text, now); err != nil || got.UTC().Format(time.DateTime) != want {
			t.Errorf("%s gave %v, %v; want %s UTC", text, got, err, want)
		}
	}
	for _, text := range []string{"10", "-5m", "01/02/2030", "d"} {
		if got, err := parseSince(text, now); err == nil {
			t.Errorf("%s was taken for %v", text, got)
		}
	}
}
