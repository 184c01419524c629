package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/archive"
)

func zipOf(t failer, members ...member) []byte {
	t.Helper()
	modes := map[byte]fs.FileMode{tar.TypeDir: fs.ModeDir, tar.TypeSymlink: fs.ModeSymlink, tar.TypeChar: fs.ModeDevice}
	var b bytes.Buffer
	zw := zip.NewWriter(&b)
	for _, m := range members {
		h := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		h.SetMode(modes[m.kind] | 0o600)
		w, err := zw.CreateHeader(h)
		must(t, err)
		_, err = w.Write([]byte(m.text))
		must(t, err)
	}
	must(t, zw.Close())
	return b.Bytes()
}

func extractUpload(t *testing.T, data []byte) (files map[string]string, dropped []string) {
	t.Helper()
	root := newRoot(t)
	upload, err := archive.ExtractUpload(t.Context(), bytes.NewReader(data), root, limits)
	must(t, err)
	return list(t, filepath.Join(root.Name(), upload.Top)), upload.Dropped
}

func TestEveryShapeOfUploadGivesTheSameSource(t *testing.T) {
	for _, top := range []string{"", "./", "my server/", "./my server/"} {
		members := []member{
			file("._my server", "fork"), file("__MACOSX/my server/._index.js", "fork"), file(".DS_Store", "x"),
			file(top+"src/index.js", "code"), file(top+"src/._index.js", "fork"), symlink(top+"main.js", "src/index.js"),
			file(top+".env", "KEY=1"), file(top+"src/.env.local", "KEY=1"), file(top+".env.example", "KEY="),
			file(top+".git/config", "x"), file(top+"node_modules/a/.env", "x"), symlink(top+".venv/bin/python", "/nowhere/python"),
		}
		plain := tarOf(t, members...)
		for format, data := range map[string][]byte{"tar": plain, "tar.gz": gzipped(plain), "zip": zipOf(t, members...)} {
			t.Run(format+" in "+top, func(t *testing.T) {
				files, dropped := extractUpload(t, data)
				same(t, files, map[string]string{"src/index.js": "code", "main.js": "-> src/index.js", ".env.example": "KEY="})
				if want := []string{".env", "src/.env.local"}; !slices.Equal(dropped, want) {
					t.Errorf("dropped %q, want %q", dropped, want)
				}
			})
		}
	}
}

func TestAZipFromWindowsHasFolders(t *testing.T) {
	files, _ := extractUpload(t, zipOf(t, file(`app\src\`, ""), file(`app\src\a.js`, "code")))
	same(t, files, map[string]string{"src/a.js": "code"})
}

func TestAHardLinkCannotCarryASecretIn(t *testing.T) {
	files, _ := extractUpload(t, tarOf(t, file(".env", "KEY=1"), hardLink("copy", ".env"), file("a", "_auth=x"), hardLink(".npmrc", "a")))
	same(t, files, map[string]string{"a": "_auth=x", ".npmrc": ""})
}

func TestBadUploadsAreRefused(t *testing.T) {
	whole := zipOf(t, file("a", "text"))
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"empty":             {nil, archive.ErrCorrupt},
		"a web page":        {bytes.Repeat([]byte("<html>"), 200), archive.ErrCorrupt},
		"one gzipped file":  {gzipped(bytes.Repeat([]byte("text"), 200)), archive.ErrCorrupt},
		"cut zip":           {whole[:len(whole)-10], archive.ErrTruncated},
		"zip with dot dot":  {zipOf(t, file(`..\outside`, "x")), archive.ErrUnsafe},
		"zip with a link":   {zipOf(t, symlink("a", "../outside")), archive.ErrUnsafe},
		"zip with a device": {zipOf(t, member{kind: tar.TypeChar, name: "a"}), archive.ErrUnsafe},
		"zip bomb":          {zipOf(t, file("a", strings.Repeat("0", 2<<20))), archive.ErrTooLarge},
	} {
		if _, err := archive.ExtractUpload(t.Context(), bytes.NewReader(c.data), newRoot(t), limits); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestTokensAreTakenOutAndOtherSettingsStay(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{".npmrc", "legacy-peer-deps=true\r\n//npm.example/:_authToken=abc\r\n@a:registry=https://npm.example/\r\n", "legacy-peer-deps=true\r\n@a:registry=https://npm.example/\r\n"},
		{".npmrc", "\uFEFF_auth = \"abc\"\n//npm.example/:_password=abc", ""},
		{".npmrc", "fund=false\n_authToken=abc\nsave-exact=true\n", "fund=false\nsave-exact=true\n"},
		{".npmrc", "//npm.example/:_authToken=${NPM_TOKEN}\n", "//npm.example/:_authToken=${NPM_TOKEN}\n"},
		{".yarnrc", "\"//npm.example/:_authToken\" \"abc\"\n", ""},
		{".yarnrc.yml", "nodeLinker: pnpm\nnpmAuthToken: abc\n", "nodeLinker: pnpm\n"},
		{".yarnrc.yml", "npmAuthToken: \"${NPM_TOKEN}\"\n", "npmAuthToken: \"${NPM_TOKEN}\"\n"},
		{"bunfig.toml", "[install.scopes]\na = { token = \"abc\", url = \"https://npm.example\" }\n", "[install.scopes]\n"},
		{"requirements.txt", "--index-url https://me:abc@pypi.example/simple\nx @ git+https://git.example/x@v1\n", "--index-url https://pypi.example/simple\nx @ git+https://git.example/x@v1\n"},
		{"pyproject.toml", "token = \"of a tool\"\n", "token = \"of a tool\"\n"},
	} {
		files, dropped := extractUpload(t, tarOf(t, file(c.name, c.text)))
		if files[c.name] != c.want || (len(dropped) == 1) != (c.text != c.want) {
			t.Errorf("%s holding %q became %q with %q dropped, want %q", c.name, c.text, files[c.name], dropped, c.want)
		}
	}
}

func bundle(t *testing.T, dir string) (files map[string]string, dropped []string) {
	t.Helper()
	var b bytes.Buffer
	dropped, err := archive.Bundle(t.Context(), &b, dir)
	must(t, err)
	// Extract drops nothing, so this is all that was sent.
	root := newRoot(t)
	must(t, archive.Extract(t.Context(), &b, root, limits, true))
	return list(t, root.Name()), dropped
}

func TestBundleSendsNoSecretsOrStrays(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"server.py": "code", ".gitignore": ".env\n", ".env": "KEY=1", "prod.env": "KEY=1", ".pypirc": "x", ".npmrc": "_auth=x\nfund=false\n",
		".git/HEAD": "x", "node_modules/a/index.js": "x", "py311/pyvenv.cfg": "", "py311/bin/python": "-> /nowhere/python",
	})
	files, dropped := bundle(t, dir)
	same(t, files, map[string]string{"server.py": "code", ".gitignore": ".env\n", ".npmrc": "fund=false\n"})
	if want := []string{".env", ".npmrc (its registry tokens)", ".pypirc", "prod.env"}; !slices.Equal(dropped, want) {
		t.Errorf("dropped %q, want %q", dropped, want)
	}
}

func TestBundleIgnoresWhatGitIgnores(t *testing.T) {
	for _, rules := range []string{
		"\uFEFF*.log\r\n# a comment\r\n\r\n!keep.log  \r\n", "dist\n", "dist/\n", "/dist\n", "/app/dist/\n", "app/dist/**\n!app/dist/keep.log\n",
		"*\n!*/\n!*.js\n", "**/src/*.js\n", "app/**/a.[jt]s\n", "\\#note\n{a,b}.js\n", "app/*\n!app/src\n", "?.js\n[!a].log\n",
	} {
		dir := t.TempDir()
		files := map[string]string{".gitignore": rules, "app/src/.gitignore": "/local\n!b.log\n"}
		for _, name := range strings.Fields("a.js #note {a,b}.js a.log keep.log local dist/a.js dist/keep.log src/a.js src/b.log src/dist src/local src/deep/local") {
			files["app/"+name] = ""
		}
		write(t, dir, files)
		must(t, exec.Command("git", "init", "-q", dir).Run())
		for _, dir := range []string{dir, filepath.Join(dir, "app")} {
			out, err := exec.Command("git", "-C", dir, "ls-files", "--others", "--exclude-per-directory=.gitignore").Output()
			must(t, err)
			sent, _ := bundle(t, dir)
			got := slices.DeleteFunc(slices.Sorted(maps.Keys(sent)), func(name string) bool { return strings.HasSuffix(name, "/") })
			if want := strings.Fields(string(out)); !slices.Equal(got, want) {
				t.Errorf("with %q, %s sent\n%q\nand git lists\n%q", rules, filepath.Base(dir), got, want)
			}
		}
	}
}

func TestAnIgnoredFolderCanBeBundledByName(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{".git/HEAD": "", ".gitignore": "/out\n*.js\n", "out/server/index.js": "code"})
	files, _ := bundle(t, filepath.Join(dir, "out", "server"))
	same(t, files, map[string]string{"index.js": "code"})
}
