package sandbox

import (
	"io"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"
)

// roleVariable makes the test binary play a small program of the tests' own.
const roleVariable = "SANDBOX_TEST_ROLE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		os.Exit(play(role))
	}
	if err := Supervise(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func openHost(t testing.TB, cfg Config) *Host {
	t.Helper()
	cfg.Dir, cfg.Log = t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), nil))
	h, err := Open(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a shell script, and returns its stdout and stderr as one stream.
func start(t testing.TB, h *Host, script string, spec Spec) (*Process, *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer w.Close()
	t.Cleanup(func() { _ = r.Close() })
	must(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	spec.Args = append([]string{"sh", "-c", script}, spec.Args...)
	spec.Env = append(spec.Env, "PATH=/usr/bin:/bin")
	spec.Stdout, spec.Stderr = w, w
	p, err := h.Start(spec)
	must(t, err)
	return p, r
}

func run(t testing.TB, h *Host, script string, spec Spec) (string, Exit) {
	t.Helper()
	p, r := start(t, h, script, spec)
	output, err := io.ReadAll(r)
	must(t, err)
	return strings.TrimSpace(string(output)), p.Exit()
}

func expect(t *testing.T, h *Host, script string, spec Spec, want string) {
	t.Helper()
	if got, _ := run(t, h, script, spec); got != want {
		t.Errorf("%s\n got: %q\nwant: %q", script, got, want)
	}
}

// await reads exactly the given line.
func await(t testing.TB, r io.Reader, line string) {
	t.Helper()
	got := make([]byte, len(line)+1)
	if _, err := io.ReadFull(r, got); err != nil || string(got) != line+"\n" {
		t.Fatalf("read %q (%v), want %q", got, err, line)
	}
}
