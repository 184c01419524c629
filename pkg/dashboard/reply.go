package dashboard

import (
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/slipway-mcp/slipway/pkg/client"
)

// formPage adds the target of a form whose result is a page, as it holds what no address may: a new token, or a plan.
func (d *Dashboard) formPage(path string, on, result page) {
	d.open("POST "+path, func(v *visit) error {
		if err := v.authenticate(); err != nil {
			return err
		}
		if !v.isUpload() { // which result streams
			if err := v.parseForm(); err != nil {
				return err
			}
		}
		shown, err := result(v)
		if err != nil {
			return v.refuse(on, err)
		}
		return v.show(http.StatusOK, func(*visit) (view, error) { return shown, nil })
	})
}

// refuse brings a form's page back with the API's reason.
func (v *visit) refuse(on page, err error) error {
	refusal, known := errors.AsType[*client.Error](err)
	if !known {
		return err
	}
	v.refused = refusal.Message
	return v.show(refusal.Code.Status(), on)
}

// file adds a download, which is streamed. An error before its first byte gets the error page.
func (d *Dashboard) file(path string, name func(*visit) string, write func(*visit, io.Writer) error) {
	d.open("GET "+path, func(v *visit) error {
		if err := v.authenticate(); err != nil {
			return err
		}
		file := &attachment{v: v, name: name(v)}
		err := write(v, file)
		if err == nil {
			_, err = file.Write(nil)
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
