//go:build unix

package archive_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

func pack(t failer, src *os.Root, keep func(string, fs.DirEntry) bool) []byte {
	t.Helper()
	var b bytes.Buffer
	_, err := archive.Pack(context.Background(), &b, src, keep)
	must(t, err)
	return b.Bytes()
}

func TestAnyTreeSurvivesPackingAndPacksTheSameAgain(t *testing.T) {
	folders := rapid.SliceOfN(rapid.SampledFrom([]string{"a/", "b c/", "é/", strings.Repeat("long", 40) + "/"}), 0, 4)
	rapid.Check(t, func(rt *rapid.T) {
		files := map[string]string{}
		for range rapid.IntRange(0, 8).Draw(rt, "files") {
			name := strings.Join(folders.Draw(rt, "folders"), "") + rapid.SampledFrom([]string{"x", "y\n", "z\\", "empty/"}).Draw(rt, "name")
			files[name] = rapid.SampledFrom([]string{"", "text", strings.Repeat("long", 20000), "-> /nowhere", "-> ../../outside"}).Draw(rt, "text")
		}
		src, dst := newRoot(t), newRoot(t)
		write(rt, src.Name(), files)
		packed := pack(rt, src, nil)
		must(rt, archive.Unpack(t.Context(), bytes.NewReader(packed), dst, limits))
		same(rt, list(rt, dst.Name()), list(rt, src.Name()))
		if !bytes.Equal(pack(rt, dst, nil), packed) {
			rt.Fatal("the copy packs to other bytes than the original")
		}
	})
}

func TestUnpackedFilesKeepRunBitsAndTimesAndAnyoneCanReadThem(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	src, dst := newRoot(t), newRoot(t)
	write(t, src.Name(), map[string]string{"bin/run": "#!", "bin/a.py": "code"})
	must(t, src.Chmod("bin/run", 0o700|fs.ModeSetuid))
	modified := time.Unix(1700000000, 900e6)
	must(t, src.Chtimes("bin/a.py", modified, modified))
	must(t, archive.Unpack(t.Context(), bytes.NewReader(pack(t, src, nil)), dst, limits))
	for name, want := range map[string]fs.FileMode{"bin": fs.ModeDir | 0o755, "bin/run": 0o755, "bin/a.py": 0o644} {
		info, err := dst.Stat(name)
		must(t, err)
		if info.Mode() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
		if name == "bin/a.py" && info.ModTime().Unix() != modified.Unix() {
			t.Errorf("%s has time %v, want %v", name, info.ModTime(), modified)
		}
	}
}

func TestPackSkipsPipesAndWhatIsNotKeptAndCopiesHardLinks(t *testing.T) {
	src, dst := newRoot(t), newRoot(t)
	write(t, src.Name(), map[string]string{"a": "12345", "app/cache/x": "x", "out": "-> ../outside", "up": "-> .."})
	must(t, src.Link("a", "b"))
	must(t, syscall.Mkfifo(filepath.Join(src.Name(), "pipe"), 0o600))
	var b bytes.Buffer
	size, err := archive.Pack(t.Context(), &b, src, func(path string, _ fs.DirEntry) bool { return path != "app/cache" })
	if err != nil || size != 10 {
		t.Fatalf("packed %d bytes (%v), want 10", size, err)
	}
	must(t, archive.Unpack(t.Context(), &b, dst, limits))
	same(t, list(t, dst.Name()), map[string]string{"a": "12345", "b": "12345", "app/": "", "out": "-> ../outside", "up": "-> .."})
}

func TestASparseFileCountsInFull(t *testing.T) {
	src := newRoot(t)
	write(t, src.Name(), map[string]string{"hole": ""})
	must(t, os.Truncate(filepath.Join(src.Name(), "hole"), 1<<40))
	if _, err := archive.PackWithin(t.Context(), io.Discard, src, nil, limits); !errors.Is(err, archive.ErrTooLarge) {
		t.Fatalf("got %v, want ErrTooLarge", err)
	}
}

func TestALaterLayerIsNeverWrittenThroughALink(t *testing.T) {
	first, second, third, dst := newRoot(t), newRoot(t), newRoot(t), newRoot(t)
	write(t, first.Name(), map[string]string{"up": "-> ..", "a": "-> ../outside", "lib/one": "1"})
	write(t, second.Name(), map[string]string{"a": "new", "lib/two": "2"})
	write(t, third.Name(), map[string]string{"up/outside": "changed"})
	must(t, archive.Unpack(t.Context(), bytes.NewReader(pack(t, first, nil)), dst, limits))
	must(t, archive.Unpack(t.Context(), bytes.NewReader(pack(t, second, nil)), dst, limits))
	if err := archive.Unpack(t.Context(), bytes.NewReader(pack(t, third, nil)), dst, limits); !errors.Is(err, archive.ErrUnsafe) {
		t.Errorf("got %v, want ErrUnsafe", err)
	}
	same(t, list(t, dst.Name()), map[string]string{"up": "-> ..", "a": "new", "lib/one": "1", "lib/two": "2"})
}

func TestUnpackNoticesACutAndAnErrorAtTheVeryEnd(t *testing.T) {
	src, dst := newRoot(t), newRoot(t)
	write(t, src.Name(), map[string]string{"a": "text"})
	packed := pack(t, src, nil)
	for n := range len(packed) {
		if err := archive.Unpack(t.Context(), bytes.NewReader(packed[:n]), dst, limits); !errors.Is(err, archive.ErrTruncated) {
			t.Fatalf("cut at %d of %d: got %v, want ErrTruncated", n, len(packed), err)
		}
	}
	// This is how the object store reports a wrong digest.
	digest := errors.New("digest mismatch")
	if err := archive.Unpack(t.Context(), io.MultiReader(bytes.NewReader(packed), iotest.ErrReader(digest)), dst, limits); !errors.Is(err, digest) {
		t.Fatalf("got %v, want the reader's error", err)
	}
}

// BenchmarkLayer packs and unpacks the tree that SLIPWAY_BENCH_TREE names, such
// as a node_modules. Put it and TMPDIR on a tmpfs.
func BenchmarkLayer(b *testing.B) {
	src, err := os.OpenRoot(os.Getenv("SLIPWAY_BENCH_TREE"))
	if err != nil {
		b.Skip("SKIPPED: set SLIPWAY_BENCH_TREE to a folder")
	}
	defer src.Close()
	b.Run("pack", func(b *testing.B) {
		for b.Loop() {
			size, err := archive.Pack(b.Context(), io.Discard, src, nil)
			must(b, err)
			b.SetBytes(size)
		}
	})
	b.Run("unpack", func(b *testing.B) {
		packed := pack(b, src, nil)
		for b.Loop() {
			dst := newRoot(b)
			must(b, archive.Unpack(b.Context(), bytes.NewReader(packed), dst, archive.Limits{Bytes: 1 << 32, Files: 1 << 20}))
			b.StopTimer()
			must(b, os.RemoveAll(dst.Name()))
			b.StartTimer()
		}
		b.ReportMetric(float64(len(packed)), "packed-bytes")
	})
}
