package store

import "time"

// SlotTTL is how long a deploy's slot stays taken after its holder last said so.
const SlotTTL = 15 * time.Second

// Ticket is a caller's one pending permission to upload. Its secret is never stored.
type Ticket struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// Bundle is an upload that only the caller whose ticket brought it may deploy.
type Bundle struct {
	Blob    string    `json:"blob"` // its name in Uploads
	Expires time.Time `json:"expires"`
	Taken   bool      `json:"taken,omitempty"`
}
