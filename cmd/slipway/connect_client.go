package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/clientsetup"
)

// application is the value of --client.
type application struct{ clientsetup.Application }

func (a *application) Type() string   { return "name" }
func (a *application) String() string { return string(a.Application) }

func (a *application) Set(name string) error {
	if !slices.Contains(clientsetup.Applications(), name) {
		return fmt.Errorf("use one of %s, or leave it out for the common JSON format", strings.Join(clientsetup.Applications(), ", "))
	}
	a.Application = clientsetup.Application(name)
	return nil
}

// ownPath is absolute, as desktop programs lack the shell's PATH. It keeps a link, which outlives an upgrade.
func ownPath() (string, error) {
	if found, err := exec.LookPath(os.Args[0]); err == nil {
		return filepath.Abs(found)
	}
	return os.Executable()
}
