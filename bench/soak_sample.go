package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-mcp/slipway/pkg/wait"
)

// rest lets all instances but the steady one go dormant, and NATS drop its caches. It returns the lowest of the readings
// that it takes meanwhile, and then the store's. The steady caller goes on slowly, so that one process, one connection
// and one stream last the whole soak, with whatever they gather.
func (k *soak) rest(s *stage, steady activity) (lowest []reading, err error) {
	steady.pause = 2 * time.Second
	watch := activity{"sampling", time.Second, func(s *stage) error {
		now, err := k.readProcess(s)
		for i := range min(len(lowest), len(now)) {
			now[i].value = min(now[i].value, lowest[i].value)
		}
		lowest = now
		return err
	}}
	if err := repeat(s, []activity{steady, watch}, natsCache); err != nil {
		return nil, err
	}
	busy, done := context.WithCancel(s.ctx)
	var calling errgroup.Group
	calling.Go(func() (err error) {
		for err == nil && wait.For(busy, steady.pause) {
			err = steady.take(s.ctx, s)
		}
		return err
	})
	stored, err := k.readStore(s)
	done()
	return append(lowest, stored...), errors.Join(err, calling.Wait())
}

func (k *soak) readProcess(s *stage) ([]reading, error) {
	metrics, err := scrape(s, k.metrics)
	if err != nil {
		return nil, err
	}
	worker := k.worker()
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker))
	cgroups := 0
	for _, descriptor := range descriptors { // it holds its parent groups open
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "/sys/fs/cgroup/") {
			groups, _ := filepath.Glob(target + "/*/cgroup.procs")
			cgroups += len(groups)
		}
	}
	entries, bytes := weigh(filepath.Join(s.dir, "data"), "nats")
	readings := []reading{
		flat("resident memory, MiB", statusBytes(worker, "RssAnon")/megabyte, 0.15),
		flat("heap, MiB", metrics["go_memstats_heap_alloc_bytes"]/megabyte, 0.15),
		flat("goroutines", metrics["go_goroutines"], 0.01),
		flat("descriptors", float64(len(descriptors)), 0.05),
		flat("mounts", float64(strings.Count(readProc(worker, "mountinfo"), "\n")), 0),
		flat("tmpfs, KiB", metrics["slipway_tmpfs_bytes"]/1024, 0.05),
		flat("cgroups", float64(cgroups), 0),
		flat("processes", float64(len(tree(k.pid))), 0),
		flat("data folder but NATS, entries", entries, 0),
		flat("data folder but NATS, KiB", bytes/1024, 0.05),
	}
	for _, r := range readings {
		if r.value == 0 {
			err = errors.Join(err, fmt.Errorf("cannot measure %s; run as root", r.name))
		}
	}
	return readings, err
}

// scrape adds up each metric over its labels.
func scrape(s *stage, url string) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			name, _, _ := strings.Cut(fields[0], "{")
			value, _ := strconv.ParseFloat(fields[1], 64)
			metrics[name] += value
		}
	}
	return metrics, err
}

// weigh counts what is under a folder, but for one name.
func weigh(folder, but string) (entries, bytes float64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil { // it has just gone
			return nil
		}
		if entry.Name() == but {
			return filepath.SkipDir
		}
		entries++
		if info, err := entry.Info(); err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	})
	return entries, bytes
}

// worker is the process that does the work, under the one that was started.
func (p *platform) worker() int {
	pids := tree(p.pid)
	return pids[min(1, len(pids)-1)]
}

// statusBytes reads a size from a process's status.
func statusBytes(pid int, field string) (bytes float64) {
	_, rest, _ := strings.Cut(readProc(pid, "status"), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes * 1024
}
