package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// ErrNoPip means that the host has neither pip nor uv.
var ErrNoPip = errors.New("pip is not installed; install it (python3-pip on Debian), or run `slipway doctor --fix`")

func pipEnv() []string {
	return []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_REQUIRE_VIRTUALENV=0", "PIP_USER=0", "PIP_NO_INPUT=1", "COLUMNS=1000"}
}

// findPip returns the command that runs the host's pip.
func (t *Toolchain) findPip(ctx context.Context) ([]string, error) {
	for _, name := range []string{"pip3", "pip"} {
		if path, err := exec.LookPath(name); err == nil {
			return []string{path}, nil
		}
	}
	pythons, err := t.python.find(ctx)
	if err != nil {
		return nil, err
	}
	for _, python := range pythons {
		if _, err := output(ctx, askTimeout, nil, python.Path, "-c", "import pip"); err == nil {
			return []string{python.Path, "-m", "pip"}, nil
		}
	}
	return nil, cmp.Or(ctx.Err(), ErrNoPip)
}

// wheelInstaller returns `pip install`, or the host's uv standing in for it.
func (t *Toolchain) wheelInstaller(ctx context.Context) ([]string, error) {
	pip, err := t.findPip(ctx)
	if err == nil {
		return append(pip, "install"), nil
	}
	if uv, missing := exec.LookPath("uv"); missing == nil {
		return []string{uv, "pip", "install"}, nil
	}
	return nil, err
}

// pipSettings is the part of pip's configuration that says where packages come from.
type pipSettings struct {
	index     string // empty when nothing on the host knows one
	isDefault bool   // index is the client's own, not a configured one
	extra     []string
	files     string // where the index keeps its files, if on another host
	ca        string
}

// defaultIndex finds the default in the help text of pip, or of uv.
var defaultIndex = regexp.MustCompile(`Python [Pp]ackage [Ii]ndex \((?:by )?default:?\s+<?(https?://[^\s>)]+)`)

func (t *Toolchain) askPip(ctx context.Context) (pipSettings, error) {
	var listing string
	if pip, err := t.findPip(ctx); err == nil {
		if listing, err = output(ctx, askTimeout, pipEnv(), append(pip, "config", "list")...); err != nil {
			return pipSettings{}, fmt.Errorf("`pip config list` does not work; repair the host's pip: %w", err)
		}
	}
	s := pipSettings{
		index: cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"), setting("PIP_INDEX_URL", pipValue(listing, "index-url"))),
		extra: strings.Fields(strings.ReplaceAll(pipValue(listing, "extra-index-url"), `\n`, " ")),
		ca:    cmp.Or(pipValue(listing, "cert"), os.Getenv("SSL_CERT_FILE"), os.Getenv("REQUESTS_CA_BUNDLE")),
	}
	if s.index == "" {
		s.index, s.isDefault = t.askDefaultIndex(ctx), true
	}
	if s.index != "" {
		var err error
		if s.files, err = fileHost(ctx, s.index, s.ca); err != nil {
			t.log.Warn("the Python index does not answer; if its files are on another private host, restart once it does",
				"index", public(s.index), "error", err)
		}
	}
	return s, ctx.Err()
}

func (t *Toolchain) askDefaultIndex(ctx context.Context) string {
	install, err := t.wheelInstaller(ctx)
	if err != nil {
		return ""
	}
	help, _ := output(ctx, askTimeout, pipEnv(), append(install, "--help")...)
	if match := defaultIndex.FindStringSubmatch(help); match != nil {
		return match[1]
	}
	return ""
}

// pipValue reads `pip config list`, giving its sections the precedence that `pip install` does.
func pipValue(listing, key string) string {
	for _, section := range []string{":env:", "install", "global"} {
		for line := range strings.Lines(listing) {
			value, ok := strings.CutPrefix(line, section+"."+key+"=")
			value = strings.Trim(strings.TrimSpace(value), `'"`)
			if ok && value != "" { // pip lists an empty one, but ignores it
				return value
			}
		}
	}
	return ""
}

var fileLink = regexp.MustCompile(`href="(https?://[^/"]+)/[^"]*\.(?:whl|tar\.gz)[#"]`)

// fileHost asks an index where it keeps its files. A mirror may link to a
// second host, which builds must be allowed to reach as well.
func fileHost(ctx context.Context, index, ca string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	response, err := askRegistry(ctx, index, "/pip/", ca, "")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	if match := fileLink.FindSubmatch(page); match != nil {
		return string(match[1]), nil
	}
	return "", err
}
