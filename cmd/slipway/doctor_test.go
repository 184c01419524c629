package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestDoctorInstallsOnlyWhatIsMissing(t *testing.T) {
	for _, c := range []struct {
		programs string
		root     bool
		want     string
	}{
		{"bwrap node npm python3 uv", false, "[] <nil>"},
		{"apt-get node python3", true, "--no-install-recommends bubblewrap npm python3-pip]]"},
		{"dnf sudo", false, "[[sudo dnf install -y bubblewrap]]"},
		{"apk bwrap python3", true, "[[apk add py3-pip]]"},
		{"dnf", false, "as root, run: dnf install -y bubblewrap"},
		{"", true, "install bubblewrap with it"},
	} {
		has := func(program string) bool { return slices.Contains(strings.Fields(c.programs), program) }
		if got := fmt.Sprint(installCommands(has, c.root)); !strings.Contains(got, c.want) {
			t.Errorf("with %q got %s, want %s", c.programs, got, c.want)
		}
	}
}
