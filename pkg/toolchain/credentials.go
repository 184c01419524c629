package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// Registry is one that a team has added.
type Registry struct {
	Name             string // npm, @SCOPE, pypi or pypi:LABEL
	URL              string // it ends in a slash
	Username, Secret string
}

// Runtime is the one whose packages it holds.
func (r Registry) Runtime() string {
	if strings.HasPrefix(r.Name, "pypi") {
		return "python"
	}
	return "node"
}

// Credential is how a request is signed for it. With no username, npm's take a bearer token and Python's a fixed user.
func (r Registry) Credential() egress.Credential {
	if r.Username == "" && r.Runtime() == "node" {
		return egress.Credential{URL: r.URL, Authorization: "Bearer " + r.Secret}
	}
	return egress.Credential{URL: r.URL, Authorization: egress.Basic(r.user(), r.Secret)}
}

func (r Registry) user() string { return cmp.Or(r.Username, "__token__") }

// With returns the registries with a team's in place of the host's of that name.
func (r Registries) With(added Registry) Registries {
	if added.Runtime() == "python" {
		r.pip = r.pip.with(added)
	} else {
		r.npm = r.npm.with(added)
	}
	return r
}

func (s pipSettings) with(added Registry) pipSettings {
	index := added.URL
	if added.Secret != "" {
		index = strings.Replace(index, "://", "://"+url.UserPassword(added.user(), added.Secret).String()+"@", 1)
	}
	if added.Name == "pypi" {
		s.index, s.isDefault = index, false
	} else {
		s.extra = append([]string{index}, s.extra...)
	}
	return s
}

// with copies the maps, since the host's settings are shared by all teams.
func (s npmSettings) with(added Registry) npmSettings {
	changed := npmSettings{registries: map[string]string{}, credentials: map[string]string{}, ca: s.ca}
	maps.Copy(changed.registries, s.registries)
	maps.Copy(changed.credentials, s.credentials)
	if added.Name == "npm" {
		changed.registries["registry"] = added.URL
	} else {
		changed.registries[added.Name+":registry"] = added.URL
	}
	if added.Secret == "" {
		return changed
	}
	_, address, _ := strings.Cut(added.URL, ":")
	maps.DeleteFunc(changed.credentials, func(key, _ string) bool { return strings.HasPrefix(key, address+":") })
	scheme, value, _ := strings.Cut(added.Credential().Authorization, " ")
	if scheme == "Bearer" {
		changed.credentials[address+":_authToken"] = value
	} else {
		changed.credentials[address+":_auth"] = value
	}
	return changed
}

// Yarnrc returns the scopes' registries as the text of a $HOME/.yarnrc.yml, since Yarn 4 reads no .npmrc.
func (r Registries) Yarnrc() []byte {
	scopes := map[string]any{}
	for key, registry := range r.npm.registries {
		if scope, ok := strings.CutSuffix(key, ":registry"); ok {
			scopes[strings.TrimPrefix(scope, "@")] = map[string]string{"npmRegistryServer": public(registry)}
		}
	}
	text, _ := json.Marshal(map[string]any{"npmScopes": scopes}) // JSON is YAML
	return text
}

// Credentials lists those of the registries that are in use. One that the host keeps for any other is left out.
func (r Registries) Credentials() (all []egress.Credential) {
	add := func(registry, authorization string) {
		if u, err := url.Parse(registry); err == nil && u.User != nil {
			password, _ := u.User.Password()
			authorization = egress.Basic(u.User.Username(), password)
		}
		if authorization != "" {
			all = append(all, egress.Credential{URL: public(registry), Authorization: authorization})
		}
	}
	for _, registry := range slices.Sorted(maps.Values(r.npm.registries)) {
		add(registry, r.npm.authorization(registry))
	}
	for _, index := range append([]string{r.pip.index}, r.pip.extra...) {
		add(index, "")
	}
	return all
}

// authorization looks, as npm does, from a registry's folder up to its host.
func (s npmSettings) authorization(registry string) string {
	_, address, _ := strings.Cut(public(registry), "://")
	for {
		setting := func(name string) string {
			return cmp.Or(s.credentials["//"+address+"/:"+name], s.credentials["//"+address+":"+name])
		}
		password, _ := base64.StdEncoding.DecodeString(setting("_password"))
		slash := strings.LastIndexByte(address, '/')
		switch {
		case setting("_authToken") != "":
			return "Bearer " + setting("_authToken")
		case setting("_auth") != "":
			return "Basic " + setting("_auth")
		case len(password) > 0:
			return egress.Basic(setting("username"), string(password))
		case slash < 0:
			return ""
		}
		address = address[:slash]
	}
}
