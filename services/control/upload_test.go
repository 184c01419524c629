package control_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/client"
	"github.com/slipway-mcp/slipway/services/control"
)

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

// stall declares a body, sends one byte of it, and returns the status of the answer.
func (h *harness) stall(secret, path string, length int) int {
	conn := must(net.Dial("tcp", strings.TrimPrefix(h.url, "http://")))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, "POST /api/v1/teams/default/%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{", path, secret, length)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestUploadIsDeployed(t *testing.T) {
	h := start(t)
	h.work(nil)
	upload := must(h.api.Upload(h.ctx, strings.NewReader("bundle")))
	request := from("/home/me/weather")
	request.Source.Upload = upload.Name
	check(h.Store.Uploads.Get(h.ctx, h.live(request).Source.Upload, func(r io.Reader) error {
		equal(t, string(must(io.ReadAll(r))), "bundle")
		return nil
	}))
}

func TestUploadsEndAtTheLimit(t *testing.T) {
	h := start(t)
	refused(t, failure(h.api.Upload(h.ctx, strings.NewReader(""))), client.Invalid, "empty")
	refused(t, failure(h.api.Upload(h.ctx, zeros{})), client.TooLarge, "64 MiB")
	equal(t, h.stall(h.secret, "uploads", client.MaxUpload+1), 413)
	equal(t, h.stall(h.secret, "servers", client.MaxRequest+1), 413)
	equal(t, must(h.Bus.JS.Stream(h.ctx, "OBJ_uploads")).CachedInfo().State.Bytes, 0)
	equal(t, must(h.api.Upload(h.ctx, io.LimitReader(zeros{}, client.MaxUpload))).Size, client.MaxUpload)
}

func TestStalledBodiesAreGivenUp(t *testing.T) {
	h := start(t, func(cfg *control.Config) { cfg.IdleTimeout = 500 * time.Millisecond })
	equal(t, h.stall(h.secret, "uploads", 100), 504)
	equal(t, h.stall(h.secret, "servers", 100), 504)
	equal(t, h.stall("slip_wrong", "uploads", 100), 401)
	equal(t, len(must(h.Store.Uploads.List(h.ctx, ""))), 0)
}
