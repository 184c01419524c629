package deployment

// The transports that a server may speak.
const (
	Stdio = "stdio"
	HTTP  = "http" // Streamable HTTP
	SSE   = "sse"  // HTTP+SSE, which came before it
)

// Handshake is what the gate learned about a release.
type Handshake struct {
	Start Start `json:"start,omitzero"`
	// Legacy and Modern are the protocol versions that it speaks in each era, if any.
	Legacy string `json:"legacy,omitempty"`
	Modern string `json:"modern,omitempty"`
	// Catalog holds an mcp.Catalog: what clients are told while the server sleeps.
	Catalog Blob `json:"catalog"`
	Tools   int  `json:"tools"`
}

// Start says how a release is started and reached.
type Start struct {
	// Extra are the arguments that the gate added, divided by spaces.
	Extra     string `json:"extra,omitempty"`
	Transport string `json:"transport,omitempty"`
	// Port is where it listened last, Path its endpoint, and Host the name that it answers to.
	Port int    `json:"port,omitempty"`
	Path string `json:"path,omitempty"`
	Host string `json:"host,omitempty"`
}
