package archive

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// Limits bound the tree that an archive may become.
type Limits struct {
	Bytes int64 // the sum of the files' sizes; a sparse file or a hard link counts in full
	Files int   // files, folders and links together
}

// streamBytes bounds a whole stream. Headers, skipped entries and padding never
// reach the tree, yet they can be a bomb too.
func (l Limits) streamBytes() int64 {
	return int64(min(4*float64(l.Bytes)+4096*float64(l.Files)+1<<20, math.MaxInt64/2))
}

type quota struct {
	limits, used Limits
}

// count adds an entry to what is used, unless that would pass the limits.
func (q *quota) count(e entry) error {
	if q.used.Files >= q.limits.Files {
		return fmt.Errorf("%w: more than %s files", ErrTooLarge, humanize.Comma(int64(q.limits.Files)))
	}
	if e.size < 0 || e.size > q.limits.Bytes-q.used.Bytes {
		return fmt.Errorf("%w: %q (%s) comes on top of %s, and the limit is %s", ErrTooLarge,
			e.name, humanize.IBytes(uint64(e.size)), humanize.IBytes(uint64(q.used.Bytes)), humanize.IBytes(uint64(q.limits.Bytes)))
	}
	q.used.Files++
	q.used.Bytes += e.size
	return nil
}
