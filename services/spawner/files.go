package spawner

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/sandbox"
)

const (
	filesPath = "/run/secrets"
	// filesRoom holds the files of all three layers. A tmpfs takes memory only for what is in it.
	filesRoom = 4 * deployment.MaxFiles * deployment.MaxFile
)

func (s *Spawner) filesFolder() string { return filepath.Join(s.Dir, "secret-files") }

// placeFiles writes the secrets that are files to memory, and leaves their paths in their variables.
func (s *Spawner) placeFiles(l launch, secrets map[string]string) (mounts []sandbox.Mount, remove func(), err error) {
	names := l.files()
	if len(names) == 0 {
		return nil, func() {}, nil
	}
	volume, err := s.Sandbox.Volume(filepath.Join(s.filesFolder(), deployment.NewID()), filesRoom)
	if err != nil {
		return nil, nil, err
	}
	remove = func() {
		if err := volume.Close(); err != nil {
			s.Log.Warn("a server's secret files were left behind", "error", err)
		}
	}
	if !volume.InMemory() {
		remove()
		return nil, nil, fmt.Errorf("%s is a file, which with --no-sandbox would be written to disk; use the sandbox, or MCP_USE_TMPFS=true on Linux", names[0])
	}
	for _, name := range names {
		err = errors.Join(err, volume.Root.WriteFile(name, []byte(secrets[name]), 0o400))
		secrets[name] = path.Join(filesPath, name)
	}
	if err := errors.Join(err, s.Sandbox.Grant(volume.Path)); err != nil {
		remove()
		return nil, nil, err
	}
	return []sandbox.Mount{{Source: volume.Path, Target: filesPath}}, remove, nil
}
