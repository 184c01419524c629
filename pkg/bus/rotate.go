package bus

// RotateSubject is where a spawner is asked to replace the key to the secrets. It answers with a Rotation.
const RotateSubject = "rotate-key"

// Rotation is how many secrets were resealed, or why not all were.
type Rotation struct {
	Secrets int    `json:"secrets"`
	Error   string `json:"error,omitempty"`
}
