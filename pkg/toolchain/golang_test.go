package toolchain

import (
	"slices"
	"strings"
	"testing"
)

func TestTheGoToFetchIsTheOldestThatFits(t *testing.T) {
	for texts, want := range map[string]string{
		">=1.99": "1.99.0", ">=1.98.2 >=1.99.1": "1.99.1", ">=1.99rc1": "1.99rc1", ">=1.24.3 ==1.24.*": "1.24.3", ">=1.25 ==1.24.*": "",
	} {
		constraints, err := parseConstraints(strings.Fields(texts), goConstraint)
		if got := oldestGo(constraints); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", texts, got, err, want)
		}
	}
}

func TestAModuleProxysPasswordIsGivenOnlyWhenAskedFor(t *testing.T) {
	m := Modules{"GOPROXY": "https://u:p@a.example/go|https://b.example,direct"}
	got := slices.Concat(m.URLs(), m.Env(false), m.Env(true))
	want := []string{"https://a.example/go", "https://b.example", "GOPROXY=https://a.example/go|https://b.example,direct", "GOPROXY=" + m["GOPROXY"]}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
