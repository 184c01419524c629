package archive_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

func TestExtractStripsTheTopFolderAndKeepsLinksThatStayInside(t *testing.T) {
	root := newRoot(t)
	data := gzipped(tarOf(t,
		folder("top/"), file("top/a b/é.txt", "old"), file("top/a b/é.txt", "text"), folder("top/empty/"),
		symlink("top/docs/link", "../a b/é.txt"), symlink("top/dangling", "dist/index.js"), hardLink("top/copy", "top/a b/é.txt"),
	))
	padded := append(data, make([]byte, 1024)...)
	must(t, archive.Extract(t.Context(), bytes.NewReader(padded), root, limits, true))
	same(t, list(t, root.Name()), map[string]string{
		"a b/é.txt": "text", "copy": "text", "empty/": "", "docs/link": "-> ../a b/é.txt", "dangling": "-> dist/index.js",
	})
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	for name, members := range map[string][]member{
		"dot dot":                     {file("top/../../outside", "x")},
		"dot dot that stays inside":   {file("top/a/../b", "x")},
		"absolute path":               {file("/top/outside", "x")},
		"absolute link":               {symlink("top/a", "/nowhere")},
		"link that leads out":         {symlink("top/a", "../../outside")},
		"link out of the top folder":  {symlink("top/a", "../top/b")},
		"dangling link out":           {symlink("top/a", "missing/../../../outside")},
		"chain of links":              {symlink("top/d/up", ".."), symlink("top/a", "d/up/..")},
		"chain in the other order":    {symlink("top/a", "d/up/.."), symlink("top/d/up", "..")},
		"circle of links":             {symlink("top/a", "b"), symlink("top/b", "a")},
		"file through a link":         {symlink("top/a", "../.."), file("top/a/outside", "x")},
		"link through a link":         {symlink("top/a", "."), symlink("top/a/b", "..")},
		"file over a link":            {symlink("top/a", "../../outside"), file("top/a", "x")},
		"file as a folder":            {file("top/a", "x"), file("top/a/b", "x")},
		"hard link out":               {hardLink("top/a", "../outside")},
		"hard link to a link":         {symlink("top/a", "../../outside"), hardLink("top/b", "top/a")},
		"character device":            {{kind: tar.TypeChar, name: "top/a"}},
		"block device":                {{kind: tar.TypeBlock, name: "top/a"}},
		"pipe":                        {{kind: tar.TypeFifo, name: "top/a"}},
		"path of a thousand folders":  {file("top/"+strings.Repeat("a/", 1000)+"b", "x")},
		"link with an endless target": {symlink("top/a", strings.Repeat("a/", 5000))},
	} {
		t.Run(name, func(t *testing.T) {
			data := gzipped(tarOf(t, members...))
			if err := archive.Extract(t.Context(), bytes.NewReader(data), newRoot(t), limits, true); !errors.Is(err, archive.ErrUnsafe) {
				t.Errorf("Extract: %v, want ErrUnsafe", err)
			}
			if _, err := archive.ExtractUpload(t.Context(), bytes.NewReader(data), newRoot(t), limits); !errors.Is(err, archive.ErrUnsafe) {
				t.Errorf("ExtractUpload: %v, want ErrUnsafe", err)
			}
		})
	}
}

func TestASecondTopFolderIsRefused(t *testing.T) {
	data := gzipped(tarOf(t, file("one/a", ""), file("two/a", "")))
	if err := archive.Extract(t.Context(), bytes.NewReader(data), newRoot(t), limits, true); !errors.Is(err, archive.ErrUnsafe) {
		t.Fatalf("got %v, want ErrUnsafe", err)
	}
}

// Each archive here has no end, so only an early refusal lets the test finish.
func TestBombsAreRefusedWithoutBeingRead(t *testing.T) {
	zeros := make([]byte, 64<<10)
	for name, header := range map[string]func(i int) *tar.Header{
		"one huge file":   func(int) *tar.Header { return &tar.Header{Name: "big", Size: 1 << 40} },
		"many files":      func(i int) *tar.Header { return &tar.Header{Name: fmt.Sprint(i)} },
		"the same file":   func(int) *tar.Header { return &tar.Header{Name: "a"} },
		"implied folders": func(i int) *tar.Header { return &tar.Header{Name: fmt.Sprint(i, strings.Repeat("/a", 100))} },
		"many bytes":      func(i int) *tar.Header { return &tar.Header{Name: fmt.Sprint(i), Size: 1 << 16} },
		"skipped bytes":   func(int) *tar.Header { return &tar.Header{Name: "node_modules/big", Size: 1 << 40} },
		"skipped files":   func(i int) *tar.Header { return &tar.Header{Name: fmt.Sprint("node_modules/", i)} },
		"hard links": func(i int) *tar.Header {
			if i == 0 {
				return &tar.Header{Name: "0", Size: 1 << 19}
			}
			return &tar.Header{Name: fmt.Sprint(i), Typeflag: tar.TypeLink, Linkname: "0"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, w := io.Pipe()
			defer r.Close()
			go func() {
				tw := tar.NewWriter(w)
				for i := 0; ; i++ {
					h := header(i)
					err := tw.WriteHeader(h)
					for left := h.Size; left > 0 && err == nil; left -= int64(len(zeros)) {
						_, err = tw.Write(zeros)
					}
					if err != nil {
						w.CloseWithError(err)
						return
					}
				}
			}()
			root := newRoot(t)
			if _, err := archive.ExtractUpload(t.Context(), r, root, limits); !errors.Is(err, archive.ErrTooLarge) {
				t.Fatalf("got %v, want ErrTooLarge", err)
			}
			var size int64
			for _, text := range list(t, root.Name()) {
				size += int64(len(text))
			}
			if size > limits.Bytes {
				t.Errorf("%d bytes were written, past the limit of %d", size, limits.Bytes)
			}
		})
	}
}

func TestArchivesThatWouldOnlyWasteTimeAreRefused(t *testing.T) {
	var jumps, links []member
	for i := range 200 {
		jumps = append(jumps, file(fmt.Sprint(i%2, strings.Repeat("/a", 100), "/", i), ""))
	}
	for i := range 10_001 {
		links = append(links, symlink(fmt.Sprint(i), "a"))
	}
	for files, members := range map[int][]member{500: jumps, 20_000: links} {
		err := archive.Extract(t.Context(), bytes.NewReader(gzipped(tarOf(t, members...))), newRoot(t), archive.Limits{Files: files}, false)
		if !errors.Is(err, archive.ErrTooLarge) {
			t.Errorf("%s and its like: got %v, want ErrTooLarge", members[0].name, err)
		}
	}
}

func TestATreeOfExactlyTheLimitsFits(t *testing.T) {
	data := gzipped(tarOf(t, folder("a/"), file("a/b", "12345")))
	for l, want := range map[archive.Limits]error{
		{Bytes: 5, Files: 2}: nil, {Bytes: 4, Files: 2}: archive.ErrTooLarge, {Bytes: 5, Files: 1}: archive.ErrTooLarge,
	} {
		if err := archive.Extract(t.Context(), bytes.NewReader(data), newRoot(t), l, false); !errors.Is(err, want) {
			t.Errorf("within %+v: got %v, want %v", l, err, want)
		}
	}
}

func TestACutAnywhereIsNoticed(t *testing.T) {
	plain := tarOf(t, file("a", "one"), file("b", strings.Repeat("two", 400)))
	root := newRoot(t)
	data := gzipped(plain)
	for n := range len(data) {
		if err := archive.Extract(t.Context(), bytes.NewReader(data[:n]), root, limits, false); !errors.Is(err, archive.ErrTruncated) {
			t.Fatalf("cut at %d of %d: got %v, want ErrTruncated", n, len(data), err)
		}
	}
	for n := 512; n < len(plain); n += 256 {
		if _, err := archive.ExtractUpload(t.Context(), bytes.NewReader(plain[:n]), root, limits); !errors.Is(err, archive.ErrTruncated) {
			t.Fatalf("plain tar cut at %d of %d: got %v, want ErrTruncated", n, len(plain), err)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	data := gzipped(tarOf(t, file("a", "one")))
	data[len(data)-6] ^= 1 // the checksum
	if err := archive.Extract(t.Context(), bytes.NewReader(data), newRoot(t), limits, false); !errors.Is(err, archive.ErrCorrupt) {
		t.Fatalf("got %v, want ErrCorrupt", err)
	}
}

func TestTheReadersErrorAndCancellationComeThrough(t *testing.T) {
	data := gzipped(tarOf(t, file("a", "one")))
	broken := io.MultiReader(bytes.NewReader(data[:30]), iotest.ErrReader(os.ErrDeadlineExceeded))
	if err := archive.Extract(t.Context(), broken, newRoot(t), limits, false); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want the reader's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := archive.Extract(ctx, bytes.NewReader(data), newRoot(t), limits, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

// linksStayInside asks the operating system where each link leads.
func linksStayInside(t failer, dir string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(dir)
	must(t, err)
	for name := range list(t, dir) {
		if to, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil && !strings.HasPrefix(to+"/", dir+"/") {
			t.Fatalf("%s was accepted, and leads to %s", name, to)
		}
	}
}

func TestNoAcceptedArchiveHasALinkThatLeadsOut(t *testing.T) {
	pathOf := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(p []string) string { return strings.Join(p, "/") })
	}
	members := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) member {
		kind := rapid.SampledFrom([]byte{tar.TypeSymlink, tar.TypeSymlink, tar.TypeSymlink, tar.TypeReg, tar.TypeDir}).Draw(t, "kind")
		return member{kind, pathOf("a", "b", "c").Draw(t, "name"), pathOf("..", ".", "a", "b", "outside").Draw(t, "target")}
	}), 1, 4)
	rapid.Check(t, func(rt *rapid.T) {
		root := newRoot(t)
		err := archive.Extract(t.Context(), bytes.NewReader(gzipped(tarOf(rt, members.Draw(rt, "members")...))), root, limits, false)
		if err == nil {
			linksStayInside(rt, root.Name())
		} else if !errors.Is(err, archive.ErrUnsafe) {
			rt.Fatalf("got %v, want ErrUnsafe", err)
		}
	})
}

func FuzzExtractUpload(f *testing.F) {
	members := []member{file("top/a/.npmrc", "_auth=x"), symlink("top/a/up", ".."), symlink("top/b", "a/up/a"), folder("top/c/")}
	plain := tarOf(f, append(members, hardLink("top/d", "top/a/.npmrc"))...)
	f.Add(plain)
	f.Add(gzipped(plain))
	f.Add(zipOf(f, members...))
	f.Fuzz(func(t *testing.T, data []byte) {
		root := newRoot(t)
		if upload, err := archive.ExtractUpload(t.Context(), bytes.NewReader(data), root, limits); err == nil {
			linksStayInside(t, filepath.Join(root.Name(), upload.Top))
		}
	})
}
