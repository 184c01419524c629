package bus

import "github.com/slipway-mcp/slipway/pkg/deployment"

// Saved answers a request on SaveSubject. The blob is among the uploads, and there is none for an instance with no data.
type Saved struct {
	Blob  deployment.Blob `json:"blob"`
	Error string          `json:"error"`
}
