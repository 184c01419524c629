package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	slipway "github.com/slipway-mcp/slipway/pkg/client"
)

func uploadRows() []row {
	return []row{
		{"upload/time", "seconds", target{atMost, 2}, uploadTime},
		{"upload/memory", "MiB", target{atMost, 1.25}, func(s *stage) ([]contender, error) {
			large, err := uploadMemory(s, 512<<20)
			small, failed := uploadMemory(s, slipway.MaxUpload)
			return []contender{large, small}, cmp.Or(err, failed)
		}},
	}
}

func uploadTime(s *stage) ([]contender, error) {
	file, err := randomFile(s, slipway.MaxUpload)
	if err != nil {
		return nil, err
	}
	p, err := startPlatform(s)
	if err != nil {
		return nil, err
	}
	plain := func(s *stage) (float64, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := writeSynced(filepath.Join(s.dir, "upload"), r.Body); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		}))
		defer server.Close()
		return seconds(func() error { return curl(s, file, server.URL+"/upload") })
	}
	return []contender{{"slipway", func(s *stage) (float64, error) { return p.upload(s, file) }}, {"a file server that syncs", plain}}, nil
}

// uploadMemory takes the peak of a new platform that has received one file.
func uploadMemory(s *stage, size int64) (contender, error) {
	file, err := randomFile(s, size)
	return contender{"slipway, " + slipway.Size(size), func(s *stage) (float64, error) {
		p, err := startPlatform(s, fmt.Sprint("MCP_DEPLOY_MAX_UPLOAD_BYTES=", size))
		if err != nil {
			return 0, err
		}
		if _, err := p.upload(s, file); err != nil {
			return 0, err
		}
		_, peak, _ := strings.Cut(readProc(p.pid, "status"), "\nVmHWM:")
		var kilobytes float64
		_, err = fmt.Sscan(peak, &kilobytes)
		return kilobytes / 1024, err
	}}, err
}

func (p *platform) upload(s *stage, file string) (float64, error) {
	ticket, err := p.api.Ticket(s.ctx)
	if err != nil {
		return 0, err
	}
	return p.timed(s, func() error { return curl(s, file, "-H", slipway.TicketHeader+": "+ticket.Ticket, ticket.URL) })
}

func curl(s *stage, file string, args ...string) error {
	_, err := s.output(s.dir, os.Environ(), append([]string{"curl", "-sS", "--fail-with-body", "--noproxy", "*", "-T", file}, args...)...)
	return err
}

func randomFile(s *stage, size int64) (string, error) {
	name := filepath.Join(s.dir, fmt.Sprint("random-", size))
	return name, writeSynced(name, io.LimitReader(rand.Reader, size))
}

func writeSynced(name string, from io.Reader) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return cmp.Or(err, file.Sync(), file.Close())
}
