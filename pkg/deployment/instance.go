package deployment

import "time"

// InstanceState is what an instance's process is doing.
type InstanceState string

// The states of an instance.
const (
	Running InstanceState = "running"
	Frozen  InstanceState = "frozen"
	Dormant InstanceState = "dormant"
	Stopped InstanceState = "stopped"
	Crashed InstanceState = "crashed"
)

// Instance is one member's process of a release. Its record is also the lease on it: the node
// holds it while that node is alive, and each change of holder raises the epoch.
type Instance struct {
	Server string `json:"server"`
	Member string `json:"member"`
	Node   string `json:"node"`
	Epoch  int    `json:"epoch"`
	// Saved is its /data from a backup, until the spawner that takes the instance has unpacked it.
	Saved Blob `json:"saved,omitzero"`

	State   InstanceState `json:"state"`
	Since   time.Time     `json:"since"`
	Release int           `json:"release,omitempty"`
	Reason  string        `json:"reason,omitempty"` // why its last process died
	// Restarts is the server's count that this state has caught up with.
	Restarts int `json:"restarts,omitempty"`
	// Variables is the revision of its member's secrets that new calls are served with.
	Variables uint64 `json:"variables,omitempty"`
}

// Key is where the instance is stored.
func (i Instance) Key() string { return i.Server + "." + i.Member }
