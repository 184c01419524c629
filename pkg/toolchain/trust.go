package toolchain

import (
	"os"
	"path/filepath"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// rootsWith is what slipway trusts, and the authorities that an installer's own settings name.
func rootsWith(ca string) []byte {
	return egress.Certificates(append(egress.Roots(), ca)...)
}

// trustEnv has the host's npm or pip trust rootsWith(ca). Left alone, each takes one file in place of all others.
func trustEnv(ca, scratch string) ([]string, error) {
	if !exists(ca) {
		return nil, nil
	}
	bundle := filepath.Join(scratch, "roots.pem")
	return append(egress.TrustEnv(bundle), "npm_config_cafile="+bundle), os.WriteFile(bundle, rootsWith(ca), 0o600)
}
