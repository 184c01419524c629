package dashboard

import (
	"io"
	"mime"
	"net/http"
)

// file adds a download, which is streamed. An error before its first byte gets the error page.
func (d *Dashboard) file(path string, name func(*visit) string, write func(*visit, io.Writer) error) {
	d.signedIn("GET "+path, func(v *visit) error {
		file := &attachment{v: v, name: name(v)}
		err := write(v, file)
		if err == nil {
			_, err = file.Write(nil) // an empty file needs its headers too
		}
		if err != nil && file.begun {
			panic(http.ErrAbortHandler) // the only way left to say that the file is not whole
		}
		return err
	})
}

type attachment struct {
	v     *visit
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		a.v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	if err := a.v.write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}
