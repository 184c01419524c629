//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// prometheus is a real one, and is asked as a platform is.
type prometheus struct{ api platform }

type sample struct {
	Metric map[string]string
	Value  [2]any // the time, and the value as text
}

func needPrometheus(t *testing.T) {
	t.Helper()
	for _, program := range []string{"prometheus", "promtool"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("SKIPPED: the dashboard's and the alerts' queries need %s; apt-get install prometheus", program)
		}
	}
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %q: %v\n%s", args, err, out)
	}
}

// startPrometheus returns once it has scraped the platform.
func startPrometheus(t *testing.T, p platform) (prom prometheus) {
	t.Helper()
	dir := folder(t, files{"prometheus.yml": fmt.Sprintf(`
scrape_configs:
  - job_name: slipway
    scrape_interval: 500ms
    authorization: {credentials: %q}
    static_configs: [{targets: [%q], labels: {service: all}}]
`, p.Token, strings.TrimPrefix(p.URL, "http://"))})
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address=127.0.0.1:0", "--scrape.discovery-reload-interval=100ms")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	listening := regexp.MustCompile(`"Listening on" .*address=(\S+)`)
	eventually(t, "Prometheus is ready", func() bool {
		found := listening.FindStringSubmatch(readText(t, log.Name()))
		if found == nil {
			return false
		}
		prom.api.URL = "http://" + found[1]
		code, _ := prom.api.get(t, "/-/ready", "")
		return code == http.StatusOK
	})
	prom.awaitScrape(t)
	return prom
}

// awaitScrape waits for one that begins from now on.
func (p prometheus) awaitScrape(t *testing.T) {
	t.Helper()
	query := fmt.Sprintf("timestamp(slipway_ready) > %d / 1000", time.Now().UnixMilli())
	eventually(t, "Prometheus has scraped", func() bool { return len(p.query(t, query)) > 0 })
}

func (p prometheus) query(t *testing.T, query string) []sample {
	t.Helper()
	code, body := p.api.get(t, "/api/v1/query?query="+url.QueryEscape(query), "")
	if code != http.StatusOK {
		t.Fatalf("%s: %s", query, body)
	}
	return decode[struct{ Data struct{ Result []sample } }](t, body).Data.Result
}
