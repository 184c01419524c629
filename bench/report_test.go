package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARowIsJudgedAgainstItsBestBaseline(t *testing.T) {
	results := []result{
		{name: "slipway", samples: []float64{9, 2, 1}},
		{name: "low", samples: []float64{3, 5}},
		{name: "high", samples: []float64{8}},
		{name: "broken", err: errors.New("too large")},
	}
	for target, want := range map[target]string{
		{timesFaster, 2}:   "2.00× against low; target 2× faster: met",
		{timesFaster, 2.5}: "2.00× against low; target 2.5× faster: MISS",
		{atMost, 0.6}:      "0.50× against low; target at most 0.6×: met",
		{atMost, 0.4}:      "0.50× against low; target at most 0.4×: MISS",
		{atLeast, 4}:       "0.25× against high; target at least 4×: MISS",
		{kind: atLeast}:    "0.25× against high; no target\n",
	} {
		var out strings.Builder
		err := report(&out, row{target: target}, results)
		for _, want := range []string{want, "2.00 (1.00 to 9.00)", "fails: too large"} {
			if err != nil || !strings.Contains(out.String(), want) {
				t.Errorf("no %q in %s (%v)", want, &out, err)
			}
		}
	}
}

func TestLoadCountsOnlyRightAnswers(t *testing.T) {
	const result = `"result":{"content":[{"type":"text","text":"call 7"}]}`
	for answer, right := range map[string]bool{
		`{"jsonrpc":"2.0","id":7,` + result + `}`:                true,
		"event: message\ndata: {" + result + `,"id":7}` + "\n\n": true,
		`{"id":70,` + result + `}`:                               false,
		`{"id":7,` + strings.Replace(result, "7", "8", 1) + `}`:  false,
		`{"id":7,"error":{"code":-32603,"message":"call 7"}}`:    false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
		_, err := load{1, (*client).echo}.run(&stage{ctx: t.Context()}, []endpoint{{URL: server.URL}}, 7, 0)
		if (err == nil) != right {
			t.Errorf("%s: got %v", answer, err)
		}
		server.Close()
	}
}
