package deployment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxSource = 4096
	spellings = "use owner/repo, a github.com URL, a folder (./name), a .tar.gz or .zip file, npm:NAME, pypi:NAME, or the URL of a remote server"
)

var (
	ownerPattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	repoPattern   = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	folderPattern = regexp.MustCompile(`^(\.\.?$|(\.\.?|[A-Za-z]:)?[/\\])`)
	archiveSuffix = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar|zip)$`)
	// What git check-ref-format refuses.
	badRef = regexp.MustCompile(`[ ~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$`)
)

// ParseSource reads a source as a user spells it. A folder's or an archive's Path is left as given.
func ParseSource(text string) (Source, error) {
	if len(text) > maxSource {
		return Source{}, fmt.Errorf("the source is longer than %d bytes; %s", maxSource, spellings)
	}
	source, err := parseSource(strings.TrimSpace(text))
	if err == nil {
		err = source.Validate()
	}
	if err != nil {
		return Source{}, err
	}
	return source, nil
}

func parseSource(text string) (Source, error) {
	scheme, rest, hasScheme := strings.Cut(text, ":")
	switch {
	case folderPattern.MatchString(text):
		return Source{Kind: Upload, Path: text}, nil
	case scheme == "npm" && hasScheme:
		return parseNPM(rest), nil
	case scheme == "pypi" && hasScheme:
		return parsePyPI(rest), nil
	case scheme == "github":
		return parseShort(rest)
	case strings.HasPrefix(rest, "//"):
		return parseURL(text)
	case strings.HasPrefix(scheme, "git@"):
		return parseURL("ssh://" + scheme + "/" + strings.TrimPrefix(rest, "/"))
	case strings.HasPrefix(strings.TrimPrefix(text, "www."), "github.com/"):
		return parseURL("https://" + text)
	case archiveSuffix.MatchString(text):
		return Source{Kind: Upload, Path: text}, nil
	}
	return parseShort(text)
}

// parseShort reads owner/repo[#ref].
func parseShort(text string) (Source, error) {
	name, ref, _ := strings.Cut(text, "#")
	parts := strings.Split(strings.TrimSuffix(name, "/"), "/")
	if strings.ContainsAny(name, "?@") && strings.ContainsAny(name, ":=") {
		return Source{}, errors.New("the source is not a valid URL; " + spellings) // and may hold a token
	}
	if len(parts) != 2 {
		return Source{}, fmt.Errorf("%q is not a source; %s", text, spellings)
	}
	return Source{Kind: GitHub, Owner: parts[0], Repo: strings.TrimSuffix(parts[1], ".git"), Ref: ref}, nil
}

// parseURL quotes no more of a URL than its host and path, since a remote's URL may hold a token.
func parseURL(text string) (Source, error) {
	u, err := url.Parse(text)
	if err != nil {
		return Source{}, errors.New("the source is not a valid URL; " + spellings)
	}
	if host := strings.TrimPrefix(strings.ToLower(u.Hostname()), "www."); host != "github.com" && host != "ssh.github.com" {
		return parseRemote(u, host)
	}
	s := Source{Kind: GitHub}
	location := strings.Trim(u.Path, "/")
	if !strings.Contains(location, "/tree/") {
		location, s.Ref, _ = strings.Cut(location, "@")
	}
	if dir, ok := strings.CutPrefix(u.Fragment, "subdirectory="); ok { // as pip spells it
		s.Dir = path.Clean(dir)
	} else if strings.HasPrefix(u.Scheme, "git") && !strings.Contains(u.Fragment, "=") { // as npm does
		s.Ref = cmp.Or(s.Ref, u.Fragment)
	}
	var page string
	s.Owner, location, _ = strings.Cut(location, "/")
	s.Repo, page, _ = strings.Cut(location, "/")
	s.Repo = strings.TrimSuffix(s.Repo, ".git")
	kind, rest, _ := strings.Cut(page, "/")
	switch {
	case page == "":
	case kind == "tree":
		s.Tree = rest
	case kind == "blob" && strings.Contains(rest, "/"):
		s.Tree = rest[:strings.LastIndex(rest, "/")]
	case kind == "commit":
		s.Ref = rest
	case strings.HasPrefix(page, "releases/tag/"):
		s.Ref = strings.TrimPrefix(page, "releases/tag/")
	default:
		return Source{}, fmt.Errorf("the page %q names no code; use the URL of the repository, or of a branch or a folder in it", page)
	}
	return s, nil
}

// Validate refuses a source that is incomplete, or unsafe in a path or a URL.
func (s Source) Validate() error {
	for _, field := range []string{s.Ref, s.Dir, s.Tree, s.Path, s.Upload, s.Digest, s.Package, s.Version, s.Command, s.Extras, s.With, s.URL} {
		if len(field) > maxSource || !utf8.ValidString(field) || strings.ContainsFunc(field, unicode.IsControl) {
			return fmt.Errorf("each part of a source must be plain text of %d bytes at most", maxSource)
		}
	}
	for _, dir := range []string{s.Dir, s.Tree} {
		if dir != "" && (!fs.ValidPath(dir) || strings.Contains(dir, `\`)) {
			return fmt.Errorf("%q is not a folder inside the source; name one from its top, as in packages/server", dir)
		}
	}
	switch {
	case s.Command != "" && s.Kind == Remote:
		return errors.New("a remote server has no commands; leave out --command")
	case !commandPattern.MatchString(s.Command):
		return fmt.Errorf("%.70q is not the name of a command; give it without a folder or arguments", s.Command)
	case s.With+s.Extras != "" && s.Kind != PyPI:
		return errors.New("--with is for pypi: sources; leave it out")
	case s.URL != "" && s.Kind != Remote:
		return errors.New("only a remote server has a URL; leave it out")
	case (s.Published() || s.Kind == Remote) && s.Ref+s.Tree+s.Dir != "":
		return errors.New("a package or a remote server has no refs or folders; leave out --ref and --dir")
	}
	switch s.Kind {
	case GitHub:
		return s.validateGitHub()
	case Upload:
		return s.validateUpload()
	case NPM, PyPI:
		return s.validatePublished()
	case Remote:
		return s.validateRemote()
	}
	return fmt.Errorf("sources of the kind %.40q are not supported; %s", s.Kind, spellings)
}

func (s Source) validateUpload() error {
	switch {
	case s.Ref+s.Tree != "":
		return errors.New("a folder or an archive has no refs; leave out --ref")
	case s.Path+s.Upload == "":
		return errors.New("the source names no folder or archive; " + spellings)
	}
	return nil
}

func (s Source) validateGitHub() error {
	switch {
	case len(s.Owner) > 39 || !ownerPattern.MatchString(s.Owner) ||
		len(s.Repo) > 100 || !repoPattern.MatchString(s.Repo) || s.Repo == "." || s.Repo == "..":
		return fmt.Errorf("%.200q is not the name of a GitHub repository; %s", s.Owner+"/"+s.Repo, spellings)
	case badRef.MatchString(s.Ref):
		return fmt.Errorf("%q is not the name of a branch, a tag or a commit", s.Ref)
	case s.Tree != "" && s.Ref != "":
		return errors.New("the URL already names a branch; leave out --ref, or use owner/repo with --ref and --dir")
	}
	return nil
}
