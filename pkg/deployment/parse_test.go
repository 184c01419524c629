package deployment

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

func repo(ref, dir, tree string) Source {
	return Source{Kind: GitHub, Owner: "acme", Repo: "Time.js", Ref: ref, Dir: dir, Tree: tree}
}

var spelled = map[string]struct {
	source Source
	name   string
}{
	"acme/Time.js":                                                      {repo("", "", ""), "time-js"},
	" acme/Time.js\r\n":                                                 {repo("", "", ""), "time-js"},
	"github:acme/Time.js#fix/a":                                         {repo("fix/a", "", ""), "time-js"},
	"github.com/acme/Time.js":                                           {repo("", "", ""), "time-js"},
	"https://www.GitHub.com/acme/Time.js/?tab=a#b":                      {repo("", "", ""), "time-js"},
	"https://me:secret@github.com/acme/Time.js.git":                     {repo("", "", ""), "time-js"},
	"git@github.com:acme/Time.js.git":                                   {repo("", "", ""), "time-js"},
	"ssh://git@github.com:22/acme/Time.js.git":                          {repo("", "", ""), "time-js"},
	"git+https://github.com/acme/Time.js.git#v1":                        {repo("v1", "", ""), "time-js"},
	"git+https://github.com/acme/Time.js@fix/a#subdirectory=src/clock/": {repo("fix/a", "src/clock", ""), "clock"},
	"https://github.com/acme/Time.js/tree/main":                         {repo("", "", "main"), "time-js"},
	"https://github.com/acme/Time.js/tree/main/@a/my%20clock":           {repo("", "", "main/@a/my clock"), "my-clock"},
	"https://github.com/acme/Time.js/blob/main/clock/README.md":         {repo("", "", "main/clock"), "clock"},
	"https://github.com/acme/Time.js/commit/abc1234":                    {repo("abc1234", "", ""), "time-js"},
	"https://github.com/acme/Time.js/releases/tag/v2":                   {repo("v2", "", ""), "time-js"},
	"npm:@acme/clock@^1.2":                                              {Source{Kind: NPM, Package: "@acme/clock", Version: "^1.2"}, "clock"},
	"npm:@acme/mcp":                                                     {Source{Kind: NPM, Package: "@acme/mcp"}, "acme-mcp"},
	"pypi:My_Clock[a, b] >=1,<2":                                        {Source{Kind: PyPI, Package: "My_Clock", Extras: "a,b", Version: ">=1,<2"}, "my-clock"},
	"pypi:clock@latest":                                                 {Source{Kind: PyPI, Package: "clock"}, "clock"},
	"https://MCP.clock.example/v1#top":                                  {Source{Kind: Remote, URL: "https://mcp.clock.example/v1"}, "clock"},
	"https://github.com.example.com/a/b":                                {Source{Kind: Remote, URL: "https://github.com.example.com/a/b"}, "github"},
	".":                                                                 {Source{Kind: Upload, Path: "."}, ""},
	"../My_Server/":                                                     {Source{Kind: Upload, Path: "../My_Server/"}, "my-server"},
	`C:\code\clock`:                                                     {Source{Kind: Upload, Path: `C:\code\clock`}, "clock"},
	"dist/clock.zip":                                                    {Source{Kind: Upload, Path: "dist/clock.zip"}, "clock"},
	"/a/clock.tar.gz":                                                   {Source{Kind: Upload, Path: "/a/clock.tar.gz"}, "clock"},
}

var refused = map[string]string{
	"":                                       "not a source",
	"clock":                                  "./name",
	"a/b/c":                                  "not a source",
	"acme/..":                                "not the name of a GitHub repository",
	"acme/a b":                               "not the name of a GitHub repository",
	"acme/clock#../../user":                  "not the name of a branch",
	"acme/clock#\x1b[2J":                     "plain text",
	"npm:":                                   "not a package",
	"npm:--help":                             "not a package",
	"npm:a@file:../b":                        "not a package",
	"npm:a@acme/b":                           "not a package",
	"npm:a@b.tgz":                            "not a package",
	"pypi:-r x":                              "not a package",
	"pypi:a @ https://me:secret@example.com": "not a package",
	"example.com/a/mcp?key=secret":           "not a valid URL",
	"https://me:secret@example.com/a.git":    "not supported",
	"https://gitlab.com/a/b":                 "not supported",
	"git@example.com:acme/clock.git":         "not supported",
	"https://me:secret@github.com/%zz":       "not a valid URL",
	"https://github.com/acme":                "not the name of a GitHub repository",
	"https://github.com/a/b/pull/1":          "names no code",
	"https://github.com/a/b/tree/main/../x":  "not a folder inside",
	"./" + strings.Repeat("a", maxSource):    "longer than",
}

func TestEverySpellingOfASourceIsRead(t *testing.T) {
	for text, want := range spelled {
		got, err := ParseSource(text)
		if err != nil || got != want.source || got.DefaultName() != want.name {
			t.Errorf("%q: got %#v named %q, %v; want %#v", text, got, got.DefaultName(), err, want)
		}
	}
}

func TestABadSourceIsRefusedWithoutShowingItsPassword(t *testing.T) {
	for text, want := range refused {
		_, err := ParseSource(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyTheSameRepositoryOrPathIsTheSameSource(t *testing.T) {
	folder := Source{Kind: Upload, Path: "/a", Upload: "1"}
	for _, c := range []struct {
		a, b Source
		same bool
	}{
		{repo("", "", ""), Source{Kind: GitHub, Owner: "ACME", Repo: "time.js", Ref: "v2", Dir: "x"}, true},
		{repo("", "", ""), Source{Kind: GitHub, Owner: "other", Repo: "Time.js"}, false},
		{folder, Source{Kind: Upload, Path: "/a", Upload: "2"}, true},
		{folder, Source{Kind: Upload, Path: "/b", Upload: "1"}, false},
		{folder, repo("", "", ""), false},
	} {
		if c.a.Same(c.b) != c.same || c.b.Same(c.a) != c.same {
			t.Errorf("%s and %s: want Same to be %v", c.a, c.b, c.same)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	for text := range spelled {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text)
	}
	name := regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSource(text)
		if err != nil {
			return
		}
		if !name.MatchString(s.DefaultName()) {
			t.Errorf("%q is named %q", text, s.DefaultName())
		}
		if s.Kind != GitHub {
			return
		}
		api := "/repos/" + s.Owner + "/" + s.Repo + "/"
		if strings.Count(api, "/") != 4 || !strings.HasPrefix(path.Join(api, "commits", s.Ref, s.Tree, s.Dir), api+"commits") {
			t.Errorf("%q leads out of its repository: %#v", text, s)
		}
	})
}
