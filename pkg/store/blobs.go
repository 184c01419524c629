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
	// purgeGrace is how long an abandoned write has to take back its chunks.
	purgeGrace = 5 * time.Second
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
		from, size = &paced{Reader: r, caughtUp: func() error { return b.caughtUp(storing) }}, pacedChunkSize
	}
	written := make(chan error, 1)
	go func() {
		chunks := bufio.NewWriterSize(w, int(size)) // or each small write would be a chunk
		err := write(chunks)
		if err == nil {
			err = chunks.Flush()
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			w.CloseWithError(fmt.Errorf("%w", err)) // a bare io.EOF would pass for the end
		}
		w.Close()
		written <- err
	}()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: size}}
	info, err := b.objects.Put(storing, meta, from)
	r.CloseWithError(err)
	if writeErr := <-written; writeErr != nil {
		err = writeErr
	}
	if err != nil {
		return deployment.Blob{}, err
	}
	digest, err := jetstream.DecodeObjectDigest(info.Digest)
	return deployment.Blob{Name: info.Name, Digest: hex.EncodeToString(digest), Size: int64(info.Size)}, err //nolint:gosec // sizes are far below 2^63
}

// Get passes a blob's content to read. What read got is sound only if Get then gives no error.
func (b Blobs) Get(ctx context.Context, name string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	object, err := b.objects.Get(polled{ctx}, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return ErrNotFound
	}
	if err != nil {
		return err
	}
	defer object.Close()
	if err := read(patient{object}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, patient{object}) // the digest is checked at the end, which decoders stop short of
	return err
}

// polled makes a blocked read notice cancellation. The client looks for it only when a read has met
// the context's deadline.
type polled struct{ context.Context }

func (polled) Deadline() (time.Time, bool) { return time.Now().Add(time.Second), true }

// patient reads again after each of polled's deadlines.
type patient struct{ object io.Reader }

func (r patient) Read(p []byte) (int, error) {
	for {
		if n, err := r.object.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

// Delete frees a blob, if it is there.
func (b Blobs) Delete(ctx context.Context, name string) error {
	if err := b.objects.Delete(ctx, name); !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	return nil
}

// List returns the names that begin with a prefix.
func (b Blobs) List(ctx context.Context, prefix string) ([]string, error) {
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
