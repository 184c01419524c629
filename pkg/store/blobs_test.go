package store_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-mcp/slipway/pkg/job"
	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func put(t *testing.T, p job.Platform, content []byte) string {
	t.Helper()
	blob, err := p.Store.Blobs.Put(t.Context(), "folder", func(w io.Writer) error {
		for piece := range slices.Chunk(content, 4096) {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || blob.Size != int64(len(content)) || blob.Digest != fmt.Sprintf("%x", sha256.Sum256(content)) {
		t.Fatalf("stored %+v, %v", blob, err)
	}
	return blob.Name
}

func objects(t *testing.T, p job.Platform) jetstream.Stream {
	t.Helper()
	stream, err := p.Bus.JS.Stream(t.Context(), "OBJ_blobs")
	must(t, err)
	return stream
}

func TestBlobComesBackUntilDeleted(t *testing.T) {
	p, ctx := storetest.New(t), t.Context()
	for _, content := range [][]byte{bytes.Repeat([]byte("abc"), 1<<20), {}} {
		name := put(t, p, content)
		if n := objects(t, p).CachedInfo().State.Msgs; n > 7 {
			t.Errorf("small writes were synced as %d messages", n)
		}
		var got bytes.Buffer
		read := func(r io.Reader) error { _, err := got.ReadFrom(r); return err }
		must(t, p.Store.Blobs.Get(ctx, name, read))
		names, err := p.Store.Blobs.List(ctx, "folder/")
		if !bytes.Equal(got.Bytes(), content) || !slices.Equal(names, []string{name}) {
			t.Errorf("read %d of %d bytes; listed %v, %v", got.Len(), len(content), names, err)
		}
		must(t, p.Store.Blobs.Delete(ctx, name), p.Store.Blobs.Delete(ctx, name))
		if err := p.Store.Blobs.Get(ctx, name, read); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a deleted blob gave %v", err)
		}
	}
}

func TestFailedWriteKeepsNothing(t *testing.T) {
	p := storetest.New(t)
	for _, want := range []error{io.ErrShortWrite, io.EOF, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := p.Store.Blobs.Put(ctx, "folder", func(w io.Writer) error {
			_, err := w.Write(make([]byte, 2<<20))
			if errors.Is(want, context.Canceled) {
				cancel()
				return err
			}
			return want
		})
		cancel()
		if n := objects(t, p).CachedInfo().State.Msgs; !errors.Is(err, want) || n != 0 {
			t.Errorf("%v: got %v, and %d messages are kept", want, err, n)
		}
	}
}

func TestCorruptBlobFailsAReaderThatStopsEarly(t *testing.T) {
	p := storetest.New(t)
	name := put(t, p, make([]byte, 2<<20))
	must(t, objects(t, p).DeleteMsg(t.Context(), 2))
	if err := p.Store.Blobs.Get(t.Context(), name, func(io.Reader) error { return nil }); !errors.Is(err, jetstream.ErrDigestMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestStalledReadEndsWithItsContext(t *testing.T) {
	p := storetest.New(t)
	name := put(t, p, []byte("one chunk"))
	must(t, objects(t, p).DeleteMsg(t.Context(), 1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := p.Store.Blobs.Get(ctx, name, func(r io.Reader) error {
		time.AfterFunc(1500*time.Millisecond, cancel) // a stall longer than one poll is no error
		_, err := r.Read(make([]byte, 1))
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
