package toolchain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pep440 "github.com/aquasecurity/go-pep440-version"
	"pgregory.net/rapid"
)

// host lists versions newest first; a * marks the default.
func host(list string) []candidate {
	var all []candidate
	for _, field := range strings.Fields(list) {
		number, isDefault := strings.CutSuffix(field, "*")
		all = append(all, candidate{Program{Version: number}, pep440.MustParse(number), isDefault})
	}
	return all
}

func selected(ch choice) string {
	if ch.selected == nil {
		return "none"
	}
	return ch.selected.Version
}

func TestPythonChoice(t *testing.T) {
	const usual = "3.15.0 3.14.2 3.12.10 3.12.1 3.11.2* 3.9.18"
	for _, c := range []struct{ host, constraints, date, want, reason string }{
		{usual, "", "2027-01-02", "3.14.2", "over a year old"},
		{usual, "", "2027-10-31", "3.14.2", ""},
		{usual, "", "2027-11-01", "3.15.0", ""},
		{usual, ">=3.15", "2027-01-02", "3.15.0", "no line over a year old fits"},
		{usual, ">=3.10, <3.13", "2027-01-02", "3.12.10", "meets >=3.10, <3.13"},
		{usual, "~=3.9.0", "2027-01-02", "3.9.18", ""},
		{usual, ">=3.9,!=3.14.*", "2027-01-02", "3.12.10", ""},
		{usual, ">=3.10;3.11\r\n", "2027-01-02", "3.11.2", "meets >=3.10 and 3.11"},
		{usual, "3.12.1", "2027-01-02", "3.12.1", ""},
		{usual, "3.1", "2027-01-02", "none", ""},
		{usual, "3", "2027-01-02", "3.14.2", ""},
		{usual, "system", "2027-01-02", "3.14.2", ""},
		{usual, "cpython@3.12", "2027-01-02", "3.12.10", ""},
		{usual, "cpython-3.9.18-linux-x86_64-gnu", "2027-01-02", "3.9.18", ""},
		{usual, ">=3.12;3.11", "2027-01-02", "none", ""},
		{"3.15.0 3.7.3*", "", "2027-01-02", "3.15.0", ""},
		{"3.15.0 3.7.3*", "<3.12", "2027-01-02", "3.7.3", "the system's default"},
		{"3.7.3*", ">=3.10", "2027-01-02", "none", ""},
	} {
		constraints, err := parseConstraints(strings.Split(c.constraints, ";"), pythonConstraint)
		if err != nil {
			t.Fatal(err)
		}
		now, _ := time.Parse(time.DateOnly, c.date)
		if ch := choosePython(host(c.host), constraints, now); selected(ch) != c.want || !strings.Contains(ch.reason, c.reason) {
			t.Errorf("%+v: chose %s: %s", c, selected(ch), ch.reason)
		}
	}
}

func TestPythonChoiceMeetsItsBoundsAndAccountsForEveryVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		minor := rapid.IntRange(oldestPython, newestPython)
		minors := rapid.SliceOfDistinct(minor, rapid.ID).Draw(t, "minors")
		slices.Sort(minors)
		list := ""
		for _, m := range minors {
			list = fmt.Sprintf("3.%d.1 %s", m, list)
		}
		low, high := minor.Draw(t, "low"), minor.Draw(t, "high")
		constraints, _ := parseConstraints([]string{fmt.Sprintf(">=3.%d,<3.%d", low, high)}, pythonConstraint)
		ch := choosePython(host(list), constraints, time.Date(rapid.IntRange(2020, 2035).Draw(t, "year"), 1, 1, 0, 0, 0, 0, time.UTC))

		fits := func(m int) bool { return low <= m && m < high }
		if slices.ContainsFunc(minors, fits) != (ch.selected != nil) {
			t.Fatalf("chose %s", selected(ch))
		}
		if ch.selected != nil && (!fits(pythonMinor(*ch.selected)) || 1+len(ch.alternatives)+len(ch.skipped) != len(minors)) {
			t.Fatalf("chose %s: %+v", selected(ch), ch)
		}
	})
}

func TestNodeChoice(t *testing.T) {
	for constraint, want := range map[string]string{
		"": "20.20.2", ">=18": "20.20.2", ">= 22.0.0": "25.1.0", "^18 || ^22": "22.14.0", "18.x": "18.19.0", ">=18.0.0 <20": "18.19.0",
		"v22\r\n": "22.14.0", "22.14": "22.14.0", "22.13.0": "none", "lts/jod": "22.14.0", "lts/*;>20": "22.14.0", "node": "20.20.2", ">=26": "none",
	} {
		constraints, err := parseConstraints(strings.Split(constraint, ";"), nodeConstraint)
		if got := selected(chooseNode(host("25.1.0 22.14.0 20.20.2* 18.19.0"), constraints)); err != nil || got != want {
			t.Errorf("%q: chose %s (%v), want %s", constraint, got, err, want)
		}
	}
}

func TestBadConstraintsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"python", "my-venv", `"my-venv" is not a Python version`},
		{"node", "newest!", `"newest!" is not a Node version`},
		{"node", strings.Repeat(">1 ", 200), "over 256 characters"},
		{"ruby", "3", "use node, python or go"},
	} {
		if _, _, err := New(Config{}).Select(t.Context(), c[0], []string{c[1]}, nil); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %q: got %v", c[0], c[1], err)
		}
	}
}

func FuzzConstraints(f *testing.F) {
	for _, seed := range []string{">=3.10,<4", "~=3.9", "===3.12", "3.12", "==3.*", "^18 || >=20 <23", "lts/iron", "1 - 2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (constraint, error){pythonConstraint, nodeConstraint} {
			constraints, err := parseConstraints([]string{text}, parse)
			var ch choice
			if all := host("22.1.0 3.15.0rc1 3.12.1"); err == nil && len(ch.allowed(all, constraints))+len(ch.skipped) != len(all) {
				t.Errorf("%q loses a version", text)
			}
		}
	})
}
