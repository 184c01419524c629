package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// pathFolders is PATH without version managers' shims, which pick a program by
// the working directory and need the user's home to do it.
func pathFolders() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || filepath.Base(dir) == "shims" || strings.HasSuffix(filepath.ToSlash(dir), ".volta/bin")
	})
}

// expand returns what the absolute ones among the patterns match.
func expand(patterns []string) []string {
	var folders []string
	for _, pattern := range patterns {
		if filepath.IsAbs(pattern) {
			matches, _ := filepath.Glob(pattern)
			folders = append(folders, matches...)
		}
	}
	return folders
}

// home returns the folder in the variable, or else the one at rel under the user's home.
func home(variable, rel string) string {
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	dir, _ := os.UserHomeDir()
	return filepath.Join(dir, rel)
}

// setting returns a variable of the environment, or else the fallback.
func setting(variable, fallback string) string {
	return cmp.Or(os.Getenv(variable), fallback)
}

// installed turns installations into the folders that hold their executables.
func installed(prefixes ...string) []string {
	if runtime.GOOS != "windows" {
		for i, prefix := range prefixes {
			prefixes[i] = filepath.Join(prefix, "bin")
		}
	}
	return prefixes
}

// installation lists the parts of a program's prefix that it needs. The prefix
// as a whole is never listed: it may be the user's home, and even one of its
// own holds the settings of npm or pip, with their credentials.
func installation(path string) []string {
	bin := filepath.Dir(path)
	if filepath.Base(bin) != "bin" {
		return outsideUsr(path)
	}
	var dirs []string
	for _, part := range []string{"bin", "lib", "lib64", "include", "ssl"} {
		dir := filepath.Join(filepath.Dir(bin), part)
		if _, err := os.Stat(dir); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return outsideUsr(dirs...)
}

func outsideUsr(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return strings.HasPrefix(path, "/usr/") })
}

func exe(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
