package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// resolveLockfile gives each locked package the address that npm would have written. The examples name no registry,
// and without addresses `npm ci` also downloads every package's list of versions, which nobody's real lockfile makes it do.
func (h *host) resolveLockfile(app string) error {
	file := filepath.Join(app, "package-lock.json")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var lock map[string]any
	if err = errors.Join(err, json.Unmarshal(text, &lock)); err != nil {
		return err
	}
	packages, _ := lock["packages"].(map[string]any)
	for key, value := range packages {
		const folder = "node_modules/"
		if entry, ok := value.(map[string]any); ok && strings.Contains(key, folder) {
			name := key[strings.LastIndex(key, folder)+len(folder):]
			entry["resolved"] = fmt.Sprintf("%s/%s/-/%s-%s.tgz", h.registry, name, path.Base(name), entry["version"])
		}
	}
	if text, err = json.Marshal(lock); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o644)
}
