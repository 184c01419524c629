package builder

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

// checkPrograms looks for the host's programs that the server needs. It asks in a sandbox, because one that lies in a
// home folder, or links to /opt, is on the host's PATH and out of a server's sight.
func (b *build) checkPrograms(ctx context.Context) error {
	if len(b.plan.Programs) == 0 {
		return nil
	}
	search := systemPath
	if b.plan.Runtime != "go" {
		search = filepath.Dir(b.runtime.Path) + ":" + search
	}
	step := deployment.Step{
		Name: "looking for programs", Dir: ".", Env: []string{"SEARCH=" + search, "WANTED=" + strings.Join(b.plan.Programs, " ")},
		Script: `PATH=$SEARCH; for name in $WANTED; do command -v "$name" >/dev/null || { echo "$name"; status=1; }; done; exit ${status:-0}`,
	}
	if err := b.cfg.Host.Grant(b.workspace.Path); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := b.execute(ctx, phase{name: "install"}, step)
	if failure, ok := errors.AsType[*stepFailure](err); ok {
		return &deployment.Failure{
			Cause: fmt.Sprintf("programs in %s lists %s, which a server cannot find on this host",
				path.Join(b.plan.Dir, "slipway.toml"), strings.Join(strings.Fields(failure.output), ", ")),
			Next: "ask the operator to install what is missing into /usr/bin or /usr/local/bin, then redeploy",
		}
	}
	return err
}
