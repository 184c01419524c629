package egress_test

import (
	"log"
	"os"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// Supervise lets a user other than root make network namespaces.
func TestMain(m *testing.M) {
	if err := sandbox.Supervise(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}
