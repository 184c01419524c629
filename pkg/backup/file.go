// Package backup copies all that a platform stores, but its keys, into one stream, and back.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/slipway-mcp/slipway/pkg/store"
)

// A file is a line with Magic and the format, then entries. Each is a line of JSON followed by Size bytes.
// The last has the SHA-256 of all before it.
const (
	Magic   = "slipway backup, format "
	maxLine = 64 << 10
	// maxValue bounds what is read into memory, which is anything but a blob. NATS stores no more in a message.
	maxValue = 1 << 20
)

type kind string

const (
	record   kind = "record"
	instance kind = "instance"
	blob     kind = "blob"
	history  kind = "history" // a batch of a log, or of the audit
	failure  kind = "failure" // the writer's last words, in Name
	end      kind = "end"     // the checksum, in Name
)

type entry struct {
	Kind   kind      `json:"kind"`
	Bucket string    `json:"bucket,omitempty"`
	Name   string    `json:"name"`
	Time   time.Time `json:"time,omitzero"`
	Size   int64     `json:"size,omitempty"`
}

// ErrDamaged means that a backup is not as it was written.
var ErrDamaged = errors.New("the backup is cut short or damaged")

type writer struct {
	out *bufio.Writer
	sum hash.Hash
	// torn is set while an entry lacks some of its bytes.
	torn bool
}

func newWriter(to io.Writer) *writer {
	w := &writer{out: bufio.NewWriterSize(to, 256<<10), sum: sha256.New()}
	fmt.Fprintf(w, "%s%d\n", Magic, store.Format) // the buffer keeps an error for the next write
	return w
}

func (w *writer) Write(p []byte) (int, error) {
	w.sum.Write(p)
	return w.out.Write(p)
}

// stream needs body to write Size bytes, or to fail.
func (w *writer) stream(e entry, body func(io.Writer) error) error {
	err := json.NewEncoder(w).Encode(e)
	if err == nil {
		err = body(w)
	}
	w.torn = err != nil
	return err
}

func (w *writer) add(e entry, value []byte) error {
	e.Size = int64(len(value))
	return w.stream(e, func(w io.Writer) error { _, err := w.Write(value); return err })
}

// close ends the file with its checksum, or else with why it is not whole.
func (w *writer) close(cause error) error {
	last := entry{Kind: end, Name: hex.EncodeToString(w.sum.Sum(nil))}
	if cause != nil {
		last = entry{Kind: failure, Name: fmt.Sprintf("%.1000s", cause)}
	}
	if w.torn {
		return cause
	}
	return errors.Join(cause, w.add(last, nil), w.out.Flush())
}

// read passes fn each entry: a blob with its body, and any other with its value. What fn got is sound only if read gives no error.
func read(from io.Reader, fn func(e entry, value []byte, body io.Reader) error) error {
	in, sum := bufio.NewReaderSize(from, maxLine), sha256.New()
	line, err := in.ReadSlice('\n')
	if err := checkFormat(line, err); err != nil {
		return err
	}
	sum.Write(line)
	for {
		var e entry
		if line, err = in.ReadSlice('\n'); err != nil {
			return damaged(err)
		}
		err = json.Unmarshal(line, &e)
		switch {
		case err != nil || e.Size < 0 || e.Kind != blob && e.Size > maxValue:
			return ErrDamaged
		case e.Kind == failure:
			return errors.New(e.Name)
		case e.Kind == end:
			return checkEnd(line, sum, in)
		}
		sum.Write(line)
		if err := readBody(e, &io.LimitedReader{R: io.TeeReader(in, sum), N: e.Size}, fn); err != nil {
			return err
		}
	}
}

// checkEnd wants the last entry to be exactly as it was written, and nothing after it.
func checkEnd(line []byte, sum hash.Hash, rest *bufio.Reader) error {
	want, _ := json.Marshal(entry{Kind: end, Name: hex.EncodeToString(sum.Sum(nil))})
	whole := string(line) == string(want)+"\n"
	if _, err := rest.ReadByte(); !whole || !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	return nil
}

func readBody(e entry, body *io.LimitedReader, fn func(entry, []byte, io.Reader) error) (err error) {
	var value []byte
	if e.Kind != blob {
		value = make([]byte, e.Size)
		if _, err := io.ReadFull(body, value); err != nil {
			return damaged(err)
		}
	}
	if err := fn(e, value, body); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, body); err != nil || body.N > 0 {
		return damaged(err)
	}
	return nil
}

func checkFormat(line []byte, err error) error {
	format, is := bytes.CutPrefix(line, []byte(Magic))
	switch {
	case !is && (err == nil || errors.Is(damaged(err), ErrDamaged)):
		return errors.New("it is not a backup that slipway backup wrote")
	case err != nil:
		return damaged(err)
	case string(format) != fmt.Sprintln(store.Format):
		return fmt.Errorf("the backup has format %.20s, and this slipway reads format %d; use the slipway that wrote it", bytes.TrimSpace(format), store.Format)
	}
	return nil
}

// damaged blames the backup, unless it could not be read at all.
func damaged(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, bufio.ErrBufferFull) {
		return ErrDamaged
	}
	return err
}
