package spawner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

func (s *Spawner) dataFolder() string { return filepath.Join(s.Dir, "data") }

// sweepData sets aside the data of the instances that were taken from this node while it was away.
func (s *Spawner) sweepData(ctx context.Context) (err error) {
	folders, _ := fs.Glob(os.DirFS(s.dataFolder()), "*/*") // only a bad pattern fails
	for _, folder := range folders {
		err = errors.Join(err, s.sweep(ctx, strings.Replace(folder, "/", ".", 1)))
	}
	return err
}

// sweep sets aside an instance's data, unless the instance is this node's.
func (s *Spawner) sweep(ctx context.Context, key string) error {
	s.taking.Lock()
	defer s.taking.Unlock()
	if s.held(key) != nil {
		return nil
	}
	record, _, err := s.Store.Instances.Get(ctx, key)
	if record.Node == s.node || err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	server, member, _ := strings.Cut(key, ".")
	return s.setAside(server, member)
}

// setAside moves a folder to where no instance will get it. Only an operator deletes it from there.
func (s *Spawner) setAside(server, member string) error {
	folder := filepath.Join(s.dataFolder(), server, member)
	if isEmpty(folder) {
		return os.RemoveAll(folder)
	}
	aside := filepath.Join(s.Dir, "superseded", server+"."+member+"."+time.Now().UTC().Format("20060102T150405.000000"))
	if err := errors.Join(os.MkdirAll(filepath.Dir(aside), 0o700), os.Rename(folder, aside)); err != nil {
		return err
	}
	s.Log.Warn("an instance has gone on without the data that it had here, which is kept until you delete it", "folder", aside)
	return nil
}
