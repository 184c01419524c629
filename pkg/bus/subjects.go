package bus

import "github.com/slipway-mcp/slipway/pkg/deployment"

// CallSubject is where the spawner that holds an instance takes its calls.
func CallSubject(instance string) string { return "call." + instance }

// ReplySubject is the prefix under which one caller takes the frames of its calls.
func ReplySubject(caller string) string { return "reply." + caller }

// PlaceSubject is where spawners are asked, by an instance's key, to take hold of it.
const PlaceSubject = "place"

// SaveSubject is where a node's spawner is asked to store its instances' data for a backup.
func SaveSubject(node string) string { return "save." + node }

// Saved answers a request on SaveSubject. The blob is among the uploads, and there is none for an instance with no data.
type Saved struct {
	Blob  deployment.Blob `json:"blob"`
	Error string          `json:"error"`
}

// PeerSubject is where one run of a spawner answers the others' questions.
func PeerSubject(run string) string { return "peer." + run }

// RotateSubject is where a spawner is asked to replace the key to the secrets. It answers with a Rotation.
const RotateSubject = "rotate-key"

// Rotation is how many secrets were resealed, or why not all were.
type Rotation struct {
	Secrets int    `json:"secrets"`
	Error   string `json:"error,omitempty"`
}
