package toolchain

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// nodeMirror serves builds that only answer the probe. That of 95 is not the one whose checksum is published.
func nodeMirror(t *testing.T) string {
	t.Helper()
	files := fstest.MapFS{"index.json": {Data: []byte(`[{"version": "v99.0.0", "lts": false}, {"version": "v98.2.0", "lts": "Name"},
		{"version": "v98.10.0", "lts": "Name"}, {"version": "v95.0.0"}, {"version": "v93.0.0"}, {"version": "v100.0.0-/../x", "lts": "Name"}]`)}}
	for _, version := range []string{"v99.0.0", "v98.2.0", "v98.10.0", "v95.0.0"} {
		var packed bytes.Buffer
		zw := gzip.NewWriter(&packed)
		tw := tar.NewWriter(zw)
		name, program := nodeBuild(version), &fstest.MapFile{Mode: 0o755, Data: []byte("#!/bin/sh\necho " + version[1:] + "\necho \"$0\"\n")}
		if err := errors.Join(tw.AddFS(fstest.MapFS{name + "/bin/node": program, name + "/bin/npm": program}), tw.Close(), zw.Close()); err != nil {
			t.Fatal(err)
		}
		files[version+"/SHASUMS256.txt"] = &fstest.MapFile{Data: fmt.Appendf(nil, "00  other.zip\n%x  %s.tar.gz\n", sha256.Sum256(packed.Bytes()), name)}
		if version == "v95.0.0" {
			packed.WriteByte(0)
		}
		files[version+"/"+name+".tar.gz"] = &fstest.MapFile{Data: packed.Bytes()}
	}
	server := httptest.NewServer(http.FileServerFS(files))
	t.Cleanup(server.Close)
	return server.URL + "/"
}

func TestAMissingNodeIsFetchedOnce(t *testing.T) {
	dir, mirror := t.TempDir(), nodeMirror(t)
	for _, c := range []struct{ mirror, wanted, version string }{{mirror, ">=98", "98.10.0"}, {"", "98", "98.10.0"}, {mirror, "99", "99.0.0"}} {
		tc := New(Config{Dir: dir, NodeMirror: c.mirror})
		node, _, err := tc.Select(t.Context(), "node", []string{c.wanted}, nil)
		if _, withNPM := tc.NPMOf(node); err != nil || node.Version != c.version || !withNPM {
			t.Errorf("%s: got %+v, with npm: %v, %v", c.wanted, node, withNPM, err)
		}
	}
}

func TestAnotherHostFetchesTheNodeOfARelease(t *testing.T) {
	node, err := New(Config{Dir: t.TempDir(), NodeMirror: nodeMirror(t)}).Runtime(t.Context(), "node", "98.2.0")
	if err != nil || node.Version != "98.2.0" {
		t.Errorf("got %+v, %v", node, err)
	}
}

func TestANodeThatCannotBeFetchedLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	tc := New(Config{Dir: dir, NodeMirror: strings.Replace(nodeMirror(t), "//", "//user:secret@", 1)})
	for wanted, want := range map[string]string{"95": "does not match its published checksum", "93": "status 404", "100": "has none that fits"} {
		_, _, err := tc.Select(t.Context(), "node", []string{wanted}, nil)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || len(left) > 0 {
			t.Errorf("%s: got %v, and %v is left", wanted, err, left)
		}
	}
}
