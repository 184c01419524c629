package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A tree writes entries beneath a root, within limits.
//
// os.Root walks every component of a path on each call, so the tree keeps the
// folders of the last entry open; archives list a folder's entries together.
type tree struct {
	quota  quota
	names  []string   // the path of the innermost open folder
	open   []*os.Root // the root, then a handle for each of names
	links  []entry    // made last, so that nothing is ever written through one
	opened int        // folders, so far
	buffer []byte
}

func newTree(root *os.Root, l Limits) *tree {
	return &tree{quota: quota{limits: l}, open: []*os.Root{root}, buffer: make([]byte, bufferSize)}
}

func (t *tree) root() *os.Root { return t.open[0] }

func (t *tree) close() { t.leave(0) }

// cleanName returns an entry's name as a path beneath the root, or "." for the root.
func cleanName(name string) (string, error) {
	clean := path.Clean(name)
	switch {
	case len(name) > maxPath || strings.Count(clean, "/") >= maxDepth:
		return "", fmt.Errorf("%w: the path %.80q… is over %d bytes or %d folders deep", ErrUnsafe, name, maxPath, maxDepth)
	case path.IsAbs(name):
		return "", fmt.Errorf("%w: %q is an absolute path", ErrUnsafe, name)
	case strings.Contains("/"+name+"/", "/../") || !filepath.IsLocal(clean):
		return "", fmt.Errorf("%w: the path %q may lead out of the source", ErrUnsafe, name)
	}
	return clean, nil
}

// add writes an entry whose name is clean.
func (t *tree) add(e entry) error {
	if e.name == "." && e.mode.IsDir() {
		return nil
	}
	if err := t.quota.count(e); err != nil {
		return err
	}
	switch e.mode.Type() {
	case fs.ModeDir:
		_, err := t.enter(e.name, true)
		return err
	case fs.ModeSymlink:
		if e.target == "" || len(e.target) > maxPath {
			return fmt.Errorf("%w: the link %q has a target that is empty or over %d bytes", ErrUnsafe, e.name, maxPath)
		}
		// A name parsed from a header would keep the whole header in memory.
		t.links = append(t.links, entry{name: strings.Clone(e.name), target: strings.Clone(e.target)})
		return nil
	case 0:
		return t.addFile(e)
	}
	return fmt.Errorf("%w: %q is a device, a pipe or a socket", ErrUnsafe, e.name)
}

func (t *tree) addFile(e entry) error {
	dir, err := t.enter(path.Dir(e.name), false)
	if err != nil {
		return err
	}
	name := path.Base(e.name)
	// O_NONBLOCK spares os four system calls a file.
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
	f, err := dir.OpenFile(name, flags, e.permissions())
	if errors.Is(err, fs.ErrExist) { // as with tar, the later entry wins
		if dir.Remove(name) != nil {
			return clash(e.name)
		}
		f, err = dir.OpenFile(name, flags, e.permissions())
	}
	if err != nil {
		return err
	}
	// The wrapper hides File.ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, e.body, t.buffer)
	if err == nil {
		err = f.Chmod(e.permissions()) // whatever the umask
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return dir.Chtimes(name, e.modified, e.modified)
}

// enter opens a folder, making it and its parents as needed. Those that the
// archive only implies are counted here.
func (t *tree) enter(folder string, counted bool) (*os.Root, error) {
	var names []string
	if folder != "." {
		names = strings.Split(folder, "/")
	}
	shared := 0
	for shared < min(len(names), len(t.names)) && names[shared] == t.names[shared] {
		shared++
	}
	t.leave(shared)
	for i := shared; i < len(names); i++ {
		t.opened++
		if t.opened/opensPerFile > t.quota.limits.Files {
			return nil, fmt.Errorf("%w: the entries jump between too many deep folders", ErrTooLarge)
		}
		parent, name := t.open[i], names[i]
		made, err := makeFolder(parent, name)
		if errors.Is(err, fs.ErrExist) {
			return nil, clash(path.Join(names[:i+1]...))
		}
		if made && (!counted || i < len(names)-1) {
			err = t.quota.count(entry{})
		}
		if err != nil {
			return nil, err
		}
		dir, err := parent.OpenRoot(name)
		if err != nil {
			return nil, err
		}
		t.names, t.open = append(t.names, name), append(t.open, dir)
	}
	return t.open[len(names)], nil
}

// makeFolder returns fs.ErrExist only if something other than a folder has the name.
func makeFolder(parent *os.Root, name string) (made bool, err error) {
	if err := parent.Mkdir(name, 0o755); err != nil {
		if info, statErr := parent.Lstat(name); statErr == nil && info.IsDir() {
			return false, nil
		}
		return false, err
	}
	err = parent.Chmod(name, 0o755) // whatever the umask
	return err == nil, err
}

// leave closes the open folders that are deeper than depth.
func (t *tree) leave(depth int) {
	for _, dir := range slices.Backward(t.open[depth+1:]) {
		_ = dir.Close()
	}
	t.names, t.open = t.names[:depth], t.open[:depth+1]
}

// makeLinks makes the links that add put off.
func (t *tree) makeLinks() error {
	for _, link := range t.links {
		dir, err := t.enter(path.Dir(link.name), false)
		if err != nil {
			return err
		}
		err = dir.Symlink(link.target, path.Base(link.name))
		if errors.Is(err, fs.ErrExist) {
			return clash(link.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeLocalLinks is makeLinks for a source: every link must stay within the folder top.
func (t *tree) makeLocalLinks(top string) error {
	if len(t.links) > maxLinks {
		return fmt.Errorf("%w: more than %d symbolic links", ErrTooLarge, maxLinks)
	}
	if err := t.makeLinks(); err != nil {
		return err
	}
	root, err := t.root().OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, link := range t.links {
		name := strings.TrimPrefix(link.name, top+"/")
		// The text of the target settles dangling links, and os.Root chains of links.
		_, err := root.Stat(name)
		inside := err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !inside || path.IsAbs(link.target) || !filepath.IsLocal(path.Join(path.Dir(name), link.target)) {
			return fmt.Errorf("%w: the link %q to %q leads out of the source, or in a circle", ErrUnsafe, name, link.target)
		}
	}
	return nil
}

func clash(name string) error {
	return fmt.Errorf("%w: %q is two things at once, such as a link and a folder", ErrUnsafe, name)
}
