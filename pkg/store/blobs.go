package store

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	// Each chunk is synced, so they are large.
	chunkSize = 512 << 10
	// Without a deadline the client allows five seconds for a whole transfer.
	transferTimeout = 10 * time.Minute
	// maxName is far above any name that is given out, and far below what NATS hangs up on.
	maxName = 512
	// purgeGrace is how long an abandoned write has to take back its chunks.
	purgeGrace = 5 * time.Second
	// A transfer is given up once NATS has been silent for stallTimeout, and a write gets more for what may be on its
	// way to a disk that takes slowestDisk bytes a second.
	stallTimeout, slowestDisk = 15 * time.Second, 1 << 20
)

// Blobs holds immutable objects of any size. Each write gets a new name, so collecting garbage
// never races with a writer of the same content.
type Blobs struct {
	objects jetstream.ObjectStore
	js      jetstream.JetStream
	name    string
	// pace is for blobs that arrive faster than a disk takes them.
	pace bool
}

func (*Blobs) prefixes() (stream, subject string) { return "OBJ_", "$O." }

func (*Blobs) create(ctx context.Context, on *bus.Bus, name string, ttl time.Duration) error {
	_, err := on.JS.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, TTL: ttl, Replicas: on.Replicas()})
	return err
}

func (b *Blobs) open(ctx context.Context, js jetstream.JetStream, name string) (err error) {
	b.js, b.name = js, name
	b.objects, err = js.ObjectStore(ctx, name)
	return err
}

// Put stores what write produces, as it comes, in a folder. If write fails, nothing is kept.
func (b Blobs) Put(ctx context.Context, folder string, write func(io.Writer) error) (deployment.Blob, error) {
	return b.PutAs(ctx, path.Join(folder, deployment.NewID()), write)
}

// PutAs is Put under a name that was chosen beforehand, and that must be new.
func (b Blobs) PutAs(ctx context.Context, name string, write func(io.Writer) error) (deployment.Blob, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	// The client takes back a failed write under the same context, which must therefore outlast ctx.
	storing, abandon := context.WithTimeout(context.WithoutCancel(ctx), transferTimeout+purgeGrace)
	defer abandon()
	r, w := io.Pipe()
	defer context.AfterFunc(ctx, func() {
		w.CloseWithError(ctx.Err())
		time.AfterFunc(purgeGrace, abandon)
	})()
	from, size := io.Reader(r), uint32(chunkSize)
	if b.pace {
		from, size = &paced{Reader: r, caughtUp: func() error { return bus.Tell(storing, b.caughtUp) }}, pacedChunkSize
	}
	written := make(chan error, 1)
	go func() {
		chunks := bufio.NewWriterSize(w, int(size)) // or each small write would be a chunk
		err := write(chunks)
		if err == nil {
			err = chunks.Flush()
		}
		err = cmp.Or(ctx.Err(), err)
		if err != nil {
			w.CloseWithError(fmt.Errorf("%w", err)) // a bare io.EOF would pass for the end
		}
		w.Close()
		written <- err
	}()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: size}}
	source := &timed{Reader: from, silence: time.AfterFunc(stallTimeout, abandon)}
	info, err := b.objects.Put(storing, meta, source)
	stalled := !source.silence.Stop()
	lost := err != nil && !source.failed && ctx.Err() == nil && (stalled || bus.Unavailable(err))
	r.CloseWithError(err)
	writeErr := <-written
	if lost {
		err = fmt.Errorf("%w: it did not store a blob: %s", bus.ErrUnavailable, err.Error())
	} else if writeErr != nil {
		err = writeErr
	}
	if err != nil {
		return deployment.Blob{}, err
	}
	digest, err := jetstream.DecodeObjectDigest(info.Digest)
	return deployment.Blob{Name: info.Name, Digest: hex.EncodeToString(digest), Size: int64(info.Size)}, err //nolint:gosec // sizes are far below 2^63
}

// timed runs a timer while the client is not reading, and so waits for NATS. It never sends again what was not acknowledged.
type timed struct {
	io.Reader
	silence *time.Timer
	sent    int
	failed  bool
}

func (r *timed) Read(p []byte) (int, error) {
	r.silence.Stop()
	n, err := r.Reader.Read(p)
	r.sent += n
	r.failed = err != nil && err != io.EOF // as the client compares it
	r.silence.Reset(stallTimeout + time.Duration(r.sent/slowestDisk)*time.Second)
	return n, err
}

// Get passes a blob's content to read. What read got is sound only if Get then gives no error.
func (b Blobs) Get(ctx context.Context, name string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	object, stop, err := begin(ctx, b.js.Conn(), func(ctx context.Context) (jetstream.ObjectResult, error) {
		return b.objects.Get(polled{ctx}, name)
	})
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return ErrNotFound
	}
	if err != nil {
		return err
	}
	defer stop()
	defer object.Close()
	content := &patient{object: object}
	if err = read(content); err == nil {
		_, err = io.Copy(io.Discard, content) // the digest is checked at the end, which decoders stop short of
	}
	return cmp.Or(content.lost, err)
}

// polled makes a blocked read notice cancellation. The client looks for it only when a read has met
// the context's deadline.
type polled struct{ context.Context }

func (polled) Deadline() (time.Time, bool) { return time.Now().Add(time.Second), true }

// patient reads again after each of polled's deadlines.
type patient struct {
	object jetstream.ObjectResult
	got    uint64
	lost   error // set if NATS is to blame, whatever the reader makes of it
}

func (r *patient) Read(p []byte) (int, error) {
	for began := time.Now(); r.lost == nil; {
		n, err := r.object.Read(p)
		r.got += uint64(n) //nolint:gosec // never negative
		switch {
		case errors.Is(err, jetstream.ErrDigestMismatch) && r.cutShort():
			r.lost = fmt.Errorf("%w: a replica has only part of a blob: %w", bus.ErrUnavailable, err)
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case time.Since(began) > stallTimeout:
			r.lost = fmt.Errorf("%w: it stopped sending a blob", bus.ErrUnavailable)
		}
	}
	return 0, r.lost
}

func (r *patient) cutShort() bool {
	info, _ := r.object.Info() // its error is that of the read
	return r.got < info.Size
}

// Has reports whether a blob is stored.
func (b Blobs) Has(ctx context.Context, name string) (bool, error) {
	if len(name) > maxName {
		return false, nil
	}
	_, err := bus.Ask(ctx, func(ctx context.Context) (*jetstream.ObjectInfo, error) { return b.objects.GetInfo(ctx, name) })
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrNameRequired) {
		return false, nil
	}
	return err == nil, err
}

// Delete frees a blob, if it is there.
func (b Blobs) Delete(ctx context.Context, name string) error {
	err := bus.Tell(ctx, func(ctx context.Context) error { return b.objects.Delete(ctx, name) })
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil
	}
	return err
}

// List returns the names that begin with a prefix. In a cluster it may miss the newest.
func (b Blobs) List(ctx context.Context, prefix string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	infos, err := b.objects.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, nil
	}
	var names []string
	for _, info := range infos {
		if strings.HasPrefix(info.Name, prefix) {
			names = append(names, info.Name)
		}
	}
	return names, err
}
