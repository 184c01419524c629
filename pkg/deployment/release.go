package deployment

import "slices"

// Release is the immutable result of a build.
type Release struct {
	Number   int    `json:"number"` // of the deployment that built it
	Commit   Commit `json:"commit,omitzero"`
	Snapshot Blob   `json:"snapshot"`
	// Version is the one that was installed, if the source is a package.
	Version string `json:"version,omitempty"`
	// Layers begin with the application, which is mounted at /app.
	Layers  []Layer `json:"layers"`
	Runtime Runtime `json:"runtime"`
	// Command starts the server. Its first word is the runtime's name, or a path under /app.
	Command []string `json:"command"`
	// Args follow Command unless the server's settings give others.
	Args        []string `json:"args,omitempty"`
	Dir         string   `json:"dir,omitempty"`      // where it starts, relative to /app
	Env         []string `json:"env,omitempty"`      // K=V that the runtime needs; never a user's
	Path        []string `json:"path,omitempty"`     // folders under /app that lead PATH
	Writable    []string `json:"writable,omitempty"` // paths relative to /app that are kept in /data
	RequiredEnv []string `json:"required_env,omitempty"`
	// Transport is Stdio, HTTP or SSE. With none, the gate finds out.
	Transport string `json:"transport,omitempty"`
	// URL is a remote server's. Such a release has no layers, runtime or command.
	URL string `json:"url,omitempty"`

	// BuiltFrom is a digest of the plan, and of the part of the source that the server uses.
	BuiltFrom string    `json:"built_from,omitempty"`
	Installed Installed `json:"installed,omitzero"`
}

// Installed is what the next build of a server needs to do without an install.
type Installed struct {
	// Inputs has a digest of each kind of input of the install. It is set only if the dependency layer and Pruned
	// together are the tree exactly as the install left it.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Pruned holds what only the build needs, if anything: the dev dependencies. It is stored after the build, so it
	// has only a name, and may be missing.
	Pruned Blob `json:"pruned,omitzero"`
	// NotKept says why there are no Inputs.
	NotKept string `json:"not_kept,omitempty"`
}

// Blobs returns every object in the store that the release refers to.
func (r Release) Blobs() []Blob {
	blobs := []Blob{r.Snapshot, r.Installed.Pruned}
	for _, layer := range r.Layers {
		blobs = append(blobs, layer.Blob)
	}
	return slices.DeleteFunc(blobs, func(b Blob) bool { return b.Name == "" })
}

// Layer is a packed tree, rooted at /app.
type Layer struct {
	Blob
	Bytes int64 `json:"bytes"` // unpacked
	// Paths are the folders, relative to /app, that this layer lays over the application's.
	Paths []string `json:"paths,omitempty"`
}

// Blob is an object in the store. Equal digests mean equal content.
type Blob struct {
	Name   string `json:"name"`
	Digest string `json:"digest"` // SHA-256, in hex
	Size   int64  `json:"size"`
}

// Runtime is the program that a release was built for.
type Runtime struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Platform string `json:"platform"` // as linux/amd64
}
