package dashboard

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
)

//go:embed assets
var embedded embed.FS

type asset struct {
	kind    string
	file    string // has a hash of the content, so browsers may keep it for ever
	content []byte
}

// assets are by extension. All the files of one kind are served as one, so a page can keep its styles in its own.
type assets map[string]asset

func loadAssets() (assets, error) {
	all := assets{}
	for ext, kind := range map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"} {
		names, err := fs.Glob(embedded, "assets/*"+ext)
		if err != nil {
			return nil, err
		}
		var content []byte
		for _, name := range names {
			part, err := embedded.ReadFile(name)
			if err != nil {
				return nil, err
			}
			content = append(content, part...)
		}
		sum := sha256.Sum256(content)
		all[ext] = asset{kind, fmt.Sprintf("%x%s", sum[:8], ext), content}
	}
	return all, nil
}

func (a assets) url(ext string) string { return "/assets/" + a[ext].file }

func (a assets) serve(v *visit) error {
	found := a[path.Ext(v.path("file"))]
	if found.file != v.path("file") {
		return errNoPage()
	}
	v.w.Header().Set("Content-Type", found.kind)
	v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	v.w.WriteHeader(http.StatusOK)
	_ = v.write(found.content) // fails only if the browser has left
	return nil
}
