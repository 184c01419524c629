package toolchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ErrNoNPM means that the host has no npm.
var ErrNoNPM = errors.New("npm is not installed; install Node.js with npm, or run `slipway doctor --fix`")

// findNPM returns the link in a bin folder rather than the script behind it,
// so that putting its folder on PATH lets package scripts call npm and npx.
func findNPM() (Program, error) {
	managed := expand(nodeFolders())
	slices.Reverse(managed)
	for _, dir := range append(pathFolders(), managed...) {
		path, err := exec.LookPath(filepath.Join(dir, "npm"))
		if err != nil {
			continue
		}
		if dir, err = filepath.EvalSymlinks(dir); err != nil {
			continue
		}
		path = filepath.Join(dir, filepath.Base(path))
		script, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		var manifest struct{ Version string }
		if data, err := os.ReadFile(filepath.Join(script, "../../package.json")); err == nil {
			_ = json.Unmarshal(data, &manifest) // the version is only for show
		}
		return Program{Name: "npm", Version: manifest.Version, Path: path, Dirs: installation(path)}, nil
	}
	return Program{}, ErrNoNPM
}

func runNPM(ctx context.Context, limit time.Duration, more []string, args ...string) (string, error) {
	npm, err := findNPM()
	if err != nil {
		return "", err
	}
	env := []string{
		"PATH=" + filepath.Dir(npm.Path) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"npm_config_update_notifier=false",
	}
	return output(ctx, limit, append(env, more...), append([]string{npm.Path}, args...)...)
}

// npmSettings is the part of npm's configuration that says where packages come from.
type npmSettings struct {
	registries  map[string]string // by "registry" or "@scope:registry"
	credentials map[string]string // by "//host/path/:_authToken" and its like
	ca          string
}

func askNPM(ctx context.Context) (npmSettings, error) {
	s := npmSettings{registries: map[string]string{}, credentials: map[string]string{}, ca: os.Getenv("NODE_EXTRA_CA_CERTS")}
	out, err := runNPM(ctx, askTimeout, nil, "config", "list", "--json")
	if errors.Is(err, ErrNoNPM) {
		return s, nil
	}
	var config map[string]any
	if err == nil {
		err = json.Unmarshal([]byte(out), &config)
	}
	if err != nil {
		return s, fmt.Errorf("`npm config list` does not work; repair the host's npm: %w", err)
	}
	if cafile, ok := config["cafile"].(string); ok {
		s.ca = cafile
	}
	for key, value := range config {
		if registry, ok := value.(string); ok && isRegistryKey(key) {
			s.registries[key] = registry
		}
	}
	// npm withholds secrets from its listing, so they are read from the files that it names.
	for _, key := range []string{"globalconfig", "userconfig"} {
		path, _ := config[key].(string)
		if text, err := os.ReadFile(path); err == nil {
			s.readSecrets(strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n"), "")
		}
	}
	s.readSecrets(os.Environ(), "npm_config_")
	return s, nil
}

func isRegistryKey(key string) bool {
	return key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

var (
	credentialKey = regexp.MustCompile(`^//\S+:(_authToken|_auth|username|_password)$`)
	placeholder   = regexp.MustCompile(`\$\{([^${}?]+)\??\}`)
)

// readSecrets takes credentials from key=value lines whose keys have the prefix, in either case.
func (s npmSettings) readSecrets(lines []string, prefix string) {
	for _, line := range lines {
		if len(line) < len(prefix) || !strings.EqualFold(line[:len(prefix)], prefix) {
			continue
		}
		line = placeholder.ReplaceAllStringFunc(line[len(prefix):], func(name string) string {
			return os.Getenv(strings.Trim(name, "${?}"))
		})
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(strings.TrimSpace(value), `"'`)
		if prefix != "" && isRegistryKey(strings.ToLower(key)) {
			key = strings.ToLower(key)
		}
		switch {
		case value == "":
		case credentialKey.MatchString(key):
			s.credentials[key] = value
		case isRegistryKey(key) && sameButForPassword(s.registries[key], value):
			s.registries[key] = value
		}
	}
}

// sameButForPassword reports whether npm's listing is the written URL with its password hidden.
func sameButForPassword(listed, written string) bool {
	return userInfo.MatchString(written) && (listed == "" || public(listed) == public(written))
}
