package builder_test

import (
	"testing"

	"github.com/slipway-mcp/slipway/pkg/plan"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
	"github.com/slipway-mcp/slipway/services/builder"
)

const lockedMS = `  ms@2.1.2:
    resolution: {integrity: sha512-sGkPx+VjMtmA6MX27oA4FBFELFCZZ4S4XqeGOXCv68tT+jb3vk/RyaKWP0PTKyWtmLSM0b+adUTEvbs1PEaH2w==}
`

func TestAPNPMWorkspaceIsInstalledFromItsLockfileAndPruned(t *testing.T) {
	t.Parallel()
	const lock = `lockfileVersion: '9.0'
importers:
  .: {}
  p/lib:
    dependencies:
      ms: {specifier: ^2.1.0, version: 2.1.2}
  p/server:
    dependencies:
      lib: {specifier: 'workspace:*', version: 'link:../lib'}
    devDependencies:
      isarray: {specifier: 2.0.5, version: 2.0.5}
packages:
  isarray@2.0.5:
    resolution: {integrity: sha512-xHjhDr3cNBK0BzdUJSPXZntQUx/mwMS5Rw4A7lPJ90XGAO6ISP/ePDNuo0vhqOZU+UD5JoodwCAAoZQd3FeAKw==}
` + lockedMS + `snapshots:
  isarray@2.0.5: {}
  ms@2.1.2: {}
`
	r := start(t, builder.Config{})
	dir := source(t, map[string]string{
		"package.json":        `{"packageManager": "pnpm@10.10.0"}`,
		"pnpm-workspace.yaml": "packages:\n  - p/*\n",
		"pnpm-lock.yaml":      lock,
		"p/lib/package.json":  `{"name": "lib", "dependencies": {"ms": "^2.1.0"}, "scripts": {"build": "touch index.js"}}`,
		"p/server/package.json": `{"name": "server", "dependencies": {"lib": "workspace:*"}, "devDependencies": {"isarray": "2.0.5"},
			"scripts": {"build": "pnpm exec node -r lib -r isarray -e '' && touch index.js"}}`,
	})
	layers := r.layers(storetest.Do(t, r.Platform, r.fetched(dir, plan.Options{Dir: "p/server"})))
	wantFiles(t, layers[0], "p/server/index.js")
	wantFiles(t, layers[1], "p/server/node_modules/li[b]", "!node_modules/isarray")
	wantText(t, read(t, layers[1], "node_modules/ms/package.json"), `"version": "2.1.2"`)
}

func TestTheDeclaredPNPMTakesOverWhenOnlyItReadsTheSettings(t *testing.T) {
	t.Parallel()
	const lock = `lockfileVersion: '9.0'
overrides: {ms: 2.1.2}
importers:
  .:
    dependencies:
      ms: {specifier: 2.1.2, version: 2.1.2}
packages:
` + lockedMS + `snapshots:
  ms@2.1.2: {}
`
	r := start(t, builder.Config{})
	d := r.build(source(t, map[string]string{
		"package.json":   `{"packageManager": "pnpm@10.10.0", "dependencies": {"ms": "*"}, "pnpm": {"overrides": {"ms": "2.1.2"}}}`,
		"pnpm-lock.yaml": lock, "index.js": "",
	}))
	wantText(t, read(t, r.layers(d)[1], "node_modules/ms/package.json"), `"version": "2.1.2"`)
	wantText(t, r.log(d), "using pnpm v10.10.0")
}
