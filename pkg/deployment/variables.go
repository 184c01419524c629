package deployment

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Limits on the secrets of one layer that are files.
const (
	MaxFiles = 10
	MaxFile  = 256 << 10
)

const fileSuffix = "-file"

// Variables are a team's secrets, which lie under a server's, or a member's for one server, which lie over them.
type Variables struct {
	// Env maps each variable to the id of its sealed value.
	Env     map[string]string `json:"env,omitempty"`
	Changed time.Time         `json:"changed"`
}

// NewFileID is NewID for a sealed value that servers are given as a file.
func NewFileID() string { return NewID() + fileSuffix }

// IsFile reports whether an id is from NewFileID.
func IsFile(id string) bool { return strings.HasSuffix(id, fileSuffix) }

// Variables lays the server's variables over those that it takes from its team.
func (s Settings) Variables() map[string]string {
	variables := map[string]string{}
	maps.Copy(variables, s.Team)
	maps.Copy(variables, s.Env)
	return variables
}

// Own returns those of a member's variables that are in force.
func (s Settings) Own(member Variables) map[string]string {
	own := maps.Clone(member.Env)
	maps.DeleteFunc(own, func(name, _ string) bool { return s.Shared || !slices.Contains(s.MemberKeys, name) })
	return own
}

// Lacks names the member keys that have a value in no layer.
func (s Settings) Lacks(member Variables) []string {
	return slices.DeleteFunc(slices.Clone(s.MemberKeys), func(name string) bool {
		return s.Team[name] != "" || s.Env[name] != "" || member.Env[name] != ""
	})
}

// Gives reports whether every process of the server has a variable.
func (s Settings) Gives(name string) bool {
	return s.Env[name] != "" || s.Team[name] != "" || slices.Contains(s.MemberKeys, name)
}

// ValidateKeys checks the names of variables.
func ValidateKeys(names []string) error { return ValidateEnv(Blank(names)) }

// Blank returns variables of these names with no values.
func Blank(names []string) map[string]string {
	env := map[string]string{}
	for _, name := range names {
		env[name] = ""
	}
	return env
}

// ValidateFiles checks secrets that are files, which may hold any bytes. Its errors never hold any.
func ValidateFiles(files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	if err := ValidateKeys(names); err != nil {
		return err
	}
	for _, name := range names {
		if len(files[name]) > MaxFile {
			return fmt.Errorf("the file for %s is over the limit of %d KB; give a smaller one", name, MaxFile>>10)
		}
	}
	return nil
}
