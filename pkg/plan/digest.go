package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/slipway-mcp/slipway/pkg/deployment"
	"github.com/slipway-mcp/slipway/pkg/plan/project"
)

// Digest sums up what a server is built from: its plan, and the whole tree but for the other projects and the
// documents that nothing of the server's mentions. Files' times do not count.
func Digest(fsys fs.FS, p deployment.Plan) (string, error) {
	d := digest{fsys: fsys, plan: p, others: findOthers(fsys, p.Dir, p.Runtime), sums: map[string]string{}}
	for _, pattern := range p.Watch {
		d.others.watch(pattern)
	}
	for _, step := range slices.Concat(p.Install, p.Build) {
		d.others.notice(step.Dir, []byte(step.Script))
	}
	d.others.due = []string{"."}
	for len(d.others.due) > 0 {
		next := d.others.due[0]
		d.others.due = d.others.due[1:]
		if err := fs.WalkDir(fsys, next, d.visit); err != nil {
			return "", err
		}
	}
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(d.sums)) {
		_, _ = fmt.Fprintf(h, "%q %q\n", name, d.sums[name])
	}
	p.Reasons = nil
	return DigestOf(p, p, hex.EncodeToString(h.Sum(nil)), DigestOfInputs(fsys, p)), nil
}

// DigestOf sums up plain data from a plan. The commit's date does not count, or no two commits would be alike.
func DigestOf(p deployment.Plan, values ...any) string {
	text, _ := json.Marshal(values) // plain data cannot fail
	if p.AsOf != "" {
		text = bytes.ReplaceAll(text, []byte(p.AsOf), nil)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// DigestOfInputs sums up the files that the install reads. One that cannot be read is the installer's to report.
func DigestOfInputs(fsys fs.FS, p deployment.Plan) string {
	h := sha256.New()
	for _, name := range p.Inputs {
		sum, err := sumFile(fsys, name, io.Discard)
		_, _ = fmt.Fprintf(h, "%q %s %t\n", name, sum, err == nil)
	}
	return hex.EncodeToString(h.Sum(nil))
}

type digest struct {
	fsys   fs.FS
	plan   deployment.Plan
	others *others
	sums   map[string]string
}

func (d digest) visit(name string, entry fs.DirEntry, err error) error {
	_, unused := d.others.unused[name]
	switch {
	case err != nil:
		return err
	case unused && entry.IsDir():
		return fs.SkipDir
	case unused, entry.IsDir():
		return nil
	case entry.Type() == fs.ModeSymlink:
		target, err := fs.ReadLink(d.fsys, name)
		d.sums[name] = "-> " + target
		d.others.use(path.Join(path.Dir(name), target))
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	also := io.Discard
	if len(d.others.unused) > 0 && info.Size() <= project.MaxLockfile {
		also = &text
	}
	sum, err := sumFile(d.fsys, name, also)
	runnable := info.Mode()&0o100 != 0
	d.sums[name] = fmt.Sprint(sum, runnable)
	if decoded, _ := project.Decode(text.Bytes()); d.mayRefer(name, decoded) {
		d.others.notice(path.Dir(name), decoded)
	}
	return err
}

// mayRefer is false for files whose mentions of a project are no use of it, such as a workspace's list of its members.
func (d digest) mayRefer(name string, text []byte) bool {
	dir, base := path.Dir(name), path.Base(name)
	binary := bytes.IndexByte(text, 0) >= 0
	if binary || d.others.isAside(name) || document.MatchString(base) || lockfile.MatchString(name) {
		return false
	}
	aboveServer := dir != d.plan.Dir && within(d.plan.Dir, dir)
	if aboveServer && configuration.MatchString(base) {
		// TypeScript's paths give other folders new names, and so may the settings that rule out a reuse.
		return bytes.Contains(text, []byte(`"paths"`)) || bytes.Contains(text, []byte(`"extends"`)) || d.plan.Reinstall != ""
	}
	return true
}

func sumFile(fsys fs.FS, name string, also io.Writer) (string, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	// With a limit, io.Copy takes a buffer no larger than the file. A full one would cost more than the hash.
	_, err = io.Copy(io.MultiWriter(h, also), io.LimitReader(f, info.Size()))
	return hex.EncodeToString(h.Sum(nil)), err
}
