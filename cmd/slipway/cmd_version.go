package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  slipway version",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return c.print(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
				"slipway %s (%s, %s)\n", version(), runtime.Version(), platform)
		},
	}
}

// packaged is set by the linker, in packaging/build.
var packaged string

// version is the package's, or else the tag or the commit that Go stamped the binary with.
func version() string {
	if packaged != "" {
		return packaged
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
