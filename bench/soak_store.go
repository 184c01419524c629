package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
)

// holding is what one stream holds.
type holding struct {
	// records counts messages or objects, with all blobs of a deployment as one. A deletion leaves a marker in a record's place.
	records, markers int
	bytes            float64 // of the records
	longest          int     // of the subjects, in messages
	subjects         int
	span             time.Duration // from the oldest message to the newest
	orphans          int           // blobs' chunks that none names
	spare            float64       // bytes on disk beyond twice those that it holds
}

// readStore gives each stream a reading: against its bound if it grows by design, and otherwise one that must stay flat.
func (k *soak) readStore(s *stage) (readings []reading, err error) {
	held, err := k.copyStore(s)
	if err != nil {
		return nil, err
	}
	// The docs' figures, each with the time that collecting it may take.
	const history, linger, tombstone, swept, sessions = 50, 11 * time.Minute, 3 * time.Minute, 2 * time.Hour, 2048
	const unchanging = 2 // steady and the sleeper
	deployments, made := unchanging, 0
	for _, t := range k.sites {
		deployments += max(min(k.done.all(t.name), history), k.done.within(linger, t.name))
		made += k.done.within(swept, t.name)
	}
	servers := unchanging + len(k.sites) + k.done.within(tombstone, removals)
	bounds := map[string]int{
		"KV_servers":     servers,
		"KV_deployments": deployments,
		"OBJ_blobs":      deployments + 2*len(k.sites), // and the releases before those, with their dependencies
		"OBJ_uploads":    unchanging + k.done.within(time.Hour, removals),
		"KV_reports":     len(k.sites) + k.done.all(pushes),
		"KV_sessions":    servers + k.done.all(removals) + min(k.done.all(abandoned), sessions),
	}
	var all holding
	for _, name := range slices.Sorted(maps.Keys(held)) {
		h := held[name]
		switch bound, grows := bounds[name]; {
		case grows:
			readings = append(readings, bounded(name+", records", float64(h.records), bound), flat(name+", bytes each", h.bytes/float64(max(1, h.records)), 0.1))
		case name == "KV_builds": // a key for each build that a team may have at once
			readings = append(readings, bounded(name+", bytes", h.bytes, 16*45))
		case name == "logs":
			readings = append(readings, bounded("logs, number", float64(h.subjects), deployments+servers+1), // and the visitor's
				bounded("logs, batches in the longest", float64(h.longest), 2000), flat("logs, bytes a batch", h.bytes/float64(h.records), 0.1))
		case strings.HasPrefix(name, "audit_"):
			name = "audit of " + strings.Split(name, "_")[1]
			readings = append(readings, bounded(name+", bytes", h.bytes, auditSize), bounded(name+", seconds", h.span.Seconds(), int(auditAge.Seconds())+1))
		default:
			readings = append(readings, flat(name+", bytes", h.bytes, 0.1))
		}
		all.markers, all.orphans, all.spare = all.markers+h.markers, all.orphans+h.orphans, max(all.spare, h.spare)
	}
	const perRemoval, perDeployment, block = 16, 5, 8
	ended := k.done.all(closed) + max(0, k.done.all(abandoned)-sessions+256)
	return append(readings,
		bounded("markers of sessions", float64(held["KV_sessions"].markers), ended),
		bounded("other markers", float64(all.markers-held["KV_sessions"].markers), perRemoval*(unchanging+k.done.within(swept, removals))+perDeployment*made),
		bounded("chunks of no blob", float64(all.orphans), 0),
		bounded("a stream's dead space, MiB", all.spare/megabyte, 2*block),
	), nil
}

// copyStore opens a copy of the store, since the platform's NATS has no port.
func (k *soak) copyStore(s *stage) (map[string]holding, error) {
	dir := filepath.Join(s.dir, "copy")
	defer os.RemoveAll(dir)
	err := fs.ErrNotExist
	for try := 0; try < 5 && errors.Is(err, fs.ErrNotExist); try++ { // a file may go as it is reached
		err = cmp.Or(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(filepath.Join(s.dir, "data", "nats"))))
	}
	if err != nil {
		return nil, err
	}
	nats, err := bus.Embed(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer nats.Close()
	b, err := nats.Connect(bus.Control)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	held, streams := map[string]holding{}, b.JS.ListStreams(s.ctx)
	for info := range streams.Info() {
		h, failed := readStream(s, b, info)
		_, disk := weigh(filepath.Join(s.dir, "data/nats/jetstream/$G/streams", info.Config.Name), "")
		h.spare = max(0, disk-2*float64(info.State.Bytes))
		held[info.Config.Name], err = h, cmp.Or(err, failed)
	}
	return held, cmp.Or(err, streams.Err())
}

func readStream(s *stage, b *bus.Bus, info *jetstream.StreamInfo) (h holding, err error) {
	if info.State.Msgs > 0 {
		h.span = info.State.LastTime.Sub(info.State.FirstTime)
	}
	messages, objects, named := map[string]int{}, map[string]bool{}, map[string]bool{}
	_, err = b.Scan(s.ctx, info.Config.Name, ">", 0, func(msg *jetstream.RawStreamMsg) error {
		var object jetstream.ObjectInfo
		if strings.HasPrefix(msg.Subject, "$O.") && strings.Contains(msg.Subject, ".M.") {
			if err := json.Unmarshal(msg.Data, &object); err != nil {
				return err
			}
		}
		if object.Deleted || msg.Header.Get("KV-Operation") != "" {
			h.markers++
			return nil
		}
		if object.Name != "" {
			named[object.NUID] = true
			if info.Config.Name == "OBJ_blobs" {
				object.Name = path.Dir(object.Name)
			}
			objects[object.Name] = true
		}
		messages[msg.Subject]++
		h.records, h.bytes = h.records+1, h.bytes+float64(len(msg.Data))
		return nil
	})
	for subject, count := range messages {
		h.subjects, h.longest = h.subjects+1, max(h.longest, count)
		if _, id, chunk := strings.Cut(subject, ".C."); chunk && strings.HasPrefix(subject, "$O.") && !named[id] {
			h.orphans += count
		}
	}
	if len(objects) > 0 {
		h.records = len(objects)
	}
	return h, err
}
