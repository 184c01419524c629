package spawner

import (
	"context"
	"io/fs"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/wait"
)

const (
	patrolEvery = time.Second
	// A file or folder takes at least a block, so a flood of empty ones counts too.
	blockSize = 4096
)

// patrol holds processes to their quota on /data, and frees memory when the machine is short of it.
func (s *Spawner) patrol(ctx context.Context) {
	pause := patrolEvery
	for wait.For(ctx, pause) {
		began := time.Now()
		s.measureData()
		s.noticeData()
		s.directories.trim(s.Limits.Directories)
		s.trimTeams(ctx)
		if shortOfMemory() {
			evictIdlest(s.all())
		}
		pause = max(patrolEvery, 10*time.Since(began))
	}
}

// measureData kills each process whose /data is over the quota and has grown since it was last
// measured. One that starts over the quota can thus still delete things.
func (s *Spawner) measureData() {
	for key, folder := range s.sandboxed.Range {
		p, tree := key.(*process), os.DirFS(folder.(string))
		if p.frozen.Load() {
			continue
		}
		last := p.dataSize
		p.dataSize = sizeOf(tree) + p.sandbox.Deleted(folder.(string))
		if p.dataSize > max(last, s.Limits.Data) {
			p.abort(overQuota(dataPath, tree, s.Limits.Data).Error())
		}
	}
}

// noticeData records what processes have written between calls.
func (s *Spawner) noticeData() {
	for _, i := range s.all() {
		i.mu.Lock()
		if i.ctx.Err() == nil && !i.record.Data && i.state() == deployment.Running {
			i.report()
		}
		i.mu.Unlock()
	}
}

func sizeOf(tree fs.FS) (size int64) {
	_ = fs.WalkDir(tree, ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil { // the server may delete files meanwhile
			if info, err := entry.Info(); err == nil {
				size += max(info.Size(), blockSize)
			}
		}
		return nil
	})
	return size
}

// memory is the machine's, in bytes. Only Linux says.
func memory() (available, total int64) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, 0
	}
	info, err := proc.Meminfo()
	if err != nil || info.MemAvailable == nil || info.MemTotal == nil {
		return 0, 0
	}
	return int64(*info.MemAvailable << 10), int64(*info.MemTotal << 10) //nolint:gosec // far below 2^63
}

func shortOfMemory() bool {
	available, total := memory()
	return available < total/20
}

func evictIdlest(instances []*instance) {
	var idlest *instance
	oldest := time.Now()
	for _, i := range instances {
		if since, idle := i.idleSince(); idle && since.Before(oldest) {
			idlest, oldest = i, since
		}
	}
	if idlest != nil {
		idlest.evict()
	}
}
