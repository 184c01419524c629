package deployment

import "fmt"

// RuntimePath stands, as an argument of a step or an entry, for the program of the runtime that the builder selects.
const RuntimePath = "{runtime}"

// Scratch is the folder of a workspace that is slipway's own. Whatever a repository has there is deleted.
const Scratch = ".slipway"

// Cache is the folder of a workspace in which installers keep downloads. It lies inside the tree because they install
// by hard link, and no link can cross from one mount to another. It is never part of a release.
const Cache = Scratch + "/cache"

// Plan says how to install, build and start a source tree, and why. Its folders and files are slash-separated and
// relative to the top of the tree; commands and variables name the tree as /app.
type Plan struct {
	Runtime  string   `json:"runtime"`            // node, python or go
	Versions []string `json:"versions,omitempty"` // constraints on the runtime's version, all of which must hold
	Prefer   string   `json:"prefer,omitempty"`   // one more, which gives way if no such version can be had
	Dir      string   `json:"dir"`                // the server's folder

	// Recode lists files to rewrite as plain UTF-8 first, for tools that refuse UTF-16 or a byte order mark.
	Recode []string `json:"recode,omitempty"`

	Install []Step `json:"install,omitempty"` // run with network
	Build   []Step `json:"build,omitempty"`   // run without

	// Inputs are the files that the install reads. Reinstall, if set, says why it may read others too, and so cannot be skipped.
	Inputs    []string `json:"inputs,omitempty"`
	Reinstall string   `json:"reinstall,omitempty"`
	// AsOf is the commit's date, as the install's arguments spell it, if versions are resolved as of then.
	AsOf string `json:"as_of,omitempty"`

	Dependencies []string `json:"dependencies,omitempty"` // the folders that installing fills
	Keep         []string `json:"keep,omitempty"`         // dev dependencies that an entry needs, which pruning spares

	Entries []Entry  `json:"entries"`        // candidates: the first whose file exists after the build is started
	Path    []string `json:"path,omitempty"` // folders that lead the server's PATH

	// Package, if set, has the entry: Entries then only say how the runtime starts a file.
	Package *Package `json:"package,omitempty"`

	Args        []string `json:"args,omitempty"`
	Transport   string   `json:"transport,omitempty"`
	Writable    []string `json:"writable,omitempty"`
	Watch       []string `json:"watch,omitempty"`
	Programs    []string `json:"programs,omitempty"`
	RequiredEnv []string `json:"required_env,omitempty"`

	Reasons []string `json:"reasons,omitempty"`
}

// Step is one command of a plan: either Args, which begins with a tool's name or RuntimePath, or a shell Script.
type Step struct {
	Name   string   `json:"name"`
	Args   []string `json:"args,omitempty"`
	Script string   `json:"script,omitempty"`
	Dir    string   `json:"dir"`
	Env    []string `json:"env,omitempty"`
	Path   []string `json:"path,omitempty"`  // folders that lead PATH
	Tools  []string `json:"tools,omitempty"` // what Script needs on PATH

	// Trusted says that the step runs no code of the repository or its dependencies, and that the repository cannot
	// redirect it. Where there is no sandbox, only such a step sees registry credentials.
	Trusted bool `json:"trusted,omitempty"`
	// Own says that the step installs the repository's own code, so it runs even when the dependencies are reused.
	// Such steps come last in the install.
	Own bool `json:"own,omitempty"`
	// Offline says that the step of an install needs no registry.
	Offline bool `json:"offline,omitempty"`
	// Optional says that the build goes on if the step fails.
	Optional bool `json:"optional,omitempty"`
	// HeadStart says that a later step finishes whatever this one leaves undone, so it may stop at a limit too.
	HeadStart bool `json:"head_start,omitempty"`
	// Lockfile names an npm lockfile. The step has failed unless it installed exactly the versions in it.
	Lockfile string `json:"lockfile,omitempty"`
	// Rebuild adds the installed packages that have install scripts to Args, and skips the step if there are none.
	Rebuild bool `json:"rebuild,omitempty"`

	// Fallbacks are tried in order after the step fails, until one succeeds.
	Fallbacks []Step `json:"fallbacks,omitempty"`
	// When limits a fallback to the failures whose output contains this text.
	When string `json:"when,omitempty"`
}

// Entry is one way to start the server.
type Entry struct {
	File   string   `json:"file"`
	Args   []string `json:"args"`
	Env    []string `json:"env,omitempty"`
	Reason string   `json:"reason"`
	// Version is that of the installed package whose command this is.
	Version string `json:"version,omitempty"`
}

// Explain records the reason for a choice.
func (p *Plan) Explain(format string, args ...any) {
	p.Reasons = append(p.Reasons, fmt.Sprintf(format, args...))
}
