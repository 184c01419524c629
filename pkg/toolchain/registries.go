package toolchain

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const askTimeout = time.Minute

// Registries is where the host's npm and pip get their packages. The zero
// value leaves every package manager to its own defaults.
type Registries struct {
	npm npmSettings
	pip pipSettings
}

// Registries asks the host's npm and pip for their settings, once.
func (t *Toolchain) Registries(ctx context.Context) (Registries, error) {
	return t.RegistriesOf(ctx, "node", "python")
}

// RegistriesOf asks only for these runtimes' registries, so that a Node build does not wait for pip and its index.
func (t *Toolchain) RegistriesOf(ctx context.Context, runtimes ...string) (Registries, error) {
	var r Registries
	var asks errgroup.Group
	if slices.Contains(runtimes, "node") {
		asks.Go(func() (err error) {
			r.npm, err = t.npm.get(ctx, askNPM)
			return err
		})
	}
	if slices.Contains(runtimes, "python") {
		asks.Go(func() (err error) {
			r.pip, err = t.pip.get(ctx, t.askPip)
			return err
		})
	}
	if err := asks.Wait(); err != nil {
		return Registries{}, err
	}
	return r, nil
}

// asked keeps the first good answer to a slow question.
type asked[T any] struct {
	asking turn
	answer *T
}

func (a *asked[T]) get(ctx context.Context, ask func(context.Context) (T, error)) (answer T, err error) {
	if err := a.asking.take(ctx); err != nil {
		return answer, err
	}
	defer a.asking.release()
	if a.answer != nil {
		return *a.answer, nil
	}
	if answer, err = ask(ctx); err == nil {
		a.answer = &answer
	}
	return answer, err
}

// URLs lists, without credentials, what an install must be able to reach.
func (r Registries) URLs() []string {
	var urls []string
	for _, u := range slices.Concat(slices.Collect(maps.Values(r.npm.registries)), r.pip.extra, []string{r.pip.index, r.pip.files}) {
		if strings.HasPrefix(u, "http://") || strings.HasPrefix(u, "https://") {
			urls = append(urls, public(u))
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

// Files lists the CA files that Env names, to be mounted at the same paths.
func (r Registries) Files() []string {
	return slices.Compact(slices.DeleteFunc([]string{r.npm.ca, r.pip.ca}, func(path string) bool { return !exists(path) }))
}

// Env returns the variables that point npm, bun, pnpm and uv at the registries.
// Ask for credentials only for a step that runs no repository or dependency code.
//
// bun takes only the main registry from variables. For scoped ones it needs Npmrc.
func (r Registries) Env(withCredentials bool) []string {
	var env []string
	set := func(name, value string) {
		if !withCredentials {
			value = userInfo.ReplaceAllString(value, "://")
		}
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, line := range r.npmLines(withCredentials) {
		env = append(env, "npm_config_"+line)
	}
	main := r.npm.registries["registry"]
	set("BUN_CONFIG_REGISTRY", main)
	set("PNPM_CONFIG_REGISTRY", main)
	if withCredentials {
		_, address, _ := strings.Cut(public(main), ":")
		set("BUN_CONFIG_TOKEN", r.npm.credentials[address+"/:_authToken"])
	}
	if !r.pip.isDefault {
		set("UV_DEFAULT_INDEX", r.pip.index)
	}
	set("UV_INDEX", strings.Join(r.pip.extra, " "))
	if exists(r.npm.ca) {
		set("NODE_EXTRA_CA_CERTS", r.npm.ca)
	}
	if exists(r.pip.ca) {
		set("SSL_CERT_FILE", r.pip.ca)
	}
	return env
}

// Npmrc returns the npm side of Env as the text of a $HOME/.npmrc.
func (r Registries) Npmrc(withCredentials bool) string {
	return strings.Join(r.npmLines(withCredentials), "\n") + "\n"
}

func (r Registries) npmLines(withCredentials bool) []string {
	var lines []string
	for key, registry := range r.npm.registries {
		if !withCredentials {
			registry = public(registry) + "/"
		}
		lines = append(lines, key+"="+registry)
	}
	if withCredentials {
		for key, secret := range r.npm.credentials {
			lines = append(lines, key+"="+secret)
		}
	}
	slices.Sort(lines)
	return lines
}

// public is a URL without its credentials and its last slash.
func public(url string) string {
	return strings.TrimSuffix(userInfo.ReplaceAllString(url, "://"), "/")
}
