package spawner

import (
	"time"

	"github.com/slipway-mcp/slipway/pkg/mcp"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

// Limits bound what a spawner runs. Sizes are in bytes.
type Limits struct {
	Process     sandbox.Limits
	Data        int64 // one instance's /data
	Release     int64 // one release's directory
	Directories int64 // all directories together; past it those that no process uses are dropped
	Message     int64

	Handshake time.Duration
	// Drain is how long a replaced process has to finish its calls, and DataDrain how long while
	// anyone is waiting for it to end. Stop is how long it then has to exit.
	Drain, DataDrain, Stop    time.Duration
	FreezeAfter, DormantAfter time.Duration
}

// DefaultLimits are those of a platform with no settings.
func DefaultLimits() Limits {
	return Limits{
		Process:      sandbox.Limits{Memory: 512 << 20, Tmp: 100 << 20, Processes: 1000, Files: 1024},
		Data:         1 << 30,
		Release:      300 << 20,
		Directories:  2 << 30,
		Message:      mcp.MaxMessage,
		Handshake:    30 * time.Second,
		Drain:        5 * time.Minute,
		DataDrain:    30 * time.Second,
		Stop:         10 * time.Second,
		FreezeAfter:  180 * time.Second,
		DormantAfter: 30 * time.Minute,
	}
}
