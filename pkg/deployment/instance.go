package deployment

import (
	"fmt"
	"strconv"
	"time"
)

// InstanceState is what an instance's process is doing.
type InstanceState string

// The states of an instance.
const (
	Running InstanceState = "running"
	Frozen  InstanceState = "frozen"
	Dormant InstanceState = "dormant"
	Stopped InstanceState = "stopped"
	Crashed InstanceState = "crashed"
	// Stranded is an instance whose data is on a node that is gone.
	Stranded InstanceState = "stranded"
)

// Instance is one member's process of a release. Its record is also the lease on it: the node
// holds it while that node is alive, and each change of holder raises the epoch.
type Instance struct {
	Server string `json:"server"`
	Member string `json:"member"`
	Node   string `json:"node"`
	Epoch  int    `json:"epoch"`
	// Data says that it has, or may have, data on its node.
	Data bool `json:"data,omitempty"`
	// Awake says that it has, or is about to have, a process.
	Awake bool `json:"awake,omitempty"`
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

// Address is where its holder takes calls. A former holder that is still connected gets none of them.
func (i Instance) Address() string { return i.Key() + "." + strconv.Itoa(i.Epoch) }

// Bound reports whether only its node has its data.
func (i Instance) Bound() bool { return i.Node != "" && i.Data && i.Saved.Name == "" }

// Released is the instance with no node, and without the data that it had on one.
func (i Instance) Released() Instance {
	i.Node = ""
	i.Epoch++
	i.Data, i.Awake = false, false
	i.State = Dormant
	i.Since = time.Now()
	i.Reason = ""
	return i
}

// WaysOut explains a stranded instance of a server.
func (i Instance) WaysOut(server string) string {
	return fmt.Sprintf("%s has its data on node %s, which is not running. Start the spawner that has that data folder; "+
		"if it is lost, restore a backup with slipway restore, or go on without the data: slipway restart %[1]s --discard-data", server, i.Node)
}
