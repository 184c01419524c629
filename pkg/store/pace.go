package store

import (
	"context"
	"errors"
	"io"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pacedChunkSize makes for the fewest syncs that NATS's default limit on a message allows.
	pacedChunkSize = 1020 << 10
	// Up to twice paceEvery chunks are on their way to the disk, which therefore never waits.
	paceEvery = 3
)

// paced holds a write back to the speed of the disk. The client sends chunks without waiting for any to be stored,
// so those of a fast sender would all wait in memory.
type paced struct {
	io.Reader
	caughtUp func() error
	reads    int
	earlier  chan error
}

func (p *paced) Read(chunk []byte) (int, error) {
	p.reads++
	if p.reads%paceEvery == 0 {
		if p.earlier != nil {
			if err := <-p.earlier; err != nil {
				return 0, err
			}
		}
		stored := make(chan error, 1)
		go func() { stored <- p.caughtUp() }()
		p.earlier = stored
	}
	return p.Reader.Read(chunk)
}

// caughtUp returns once the bucket has stored what was sent so far. A stream takes messages in order, so
// its refusal of one that names another stream says that, and stores nothing.
func (b Blobs) caughtUp(ctx context.Context) error {
	_, err := b.js.Publish(ctx, "$O."+b.name+".C.pace", nil, jetstream.WithExpectStream("none"))
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		return nil
	}
	return err
}

// Paced is the same blobs, for a writer that is faster than a disk.
func (b Blobs) Paced() Blobs {
	b.pace = true
	return b
}
