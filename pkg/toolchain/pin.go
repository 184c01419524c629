package toolchain

import (
	"archive/tar"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const fetchTimeout = 10 * time.Minute

// pin is a tool at a fixed version.
type pin struct {
	version string
	// fetch checks the makers' package against its checksum, unpacks it under
	// scratch, and returns the executable's path.
	fetch    func(ctx context.Context, t *Toolchain, version, scratch string) (string, error)
	fetching turn
}

func pins() map[string]*pin {
	// Since 1.5 one x64 build of bun serves CPUs with and without AVX2, so there is no "baseline" to choose.
	bun := map[string]npmPackage{
		"linux/amd64":   {"@oven/bun-linux-x64", "sha512-D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg=="},
		"linux/arm64":   {"@oven/bun-linux-aarch64", "sha512-2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ=="},
		"darwin/amd64":  {"@oven/bun-darwin-x64", "sha512-89GflEv5byPV6J6z+Zxu0l6HOxoNp69bY1gDezNp9Cxjb1Oy+ZHf8+9XrOfEdPxgAItKGsQBzaJTGtHdFYEJRg=="},
		"darwin/arm64":  {"@oven/bun-darwin-aarch64", "sha512-4TxAYZCfVYcbjWLSCJQHnSHy6MO+XcVeyntguKYiUZfuYsQAVb3M0urLb4e6GkUosL6r3hfbZUwvjKTiG3uNNQ=="},
		"windows/amd64": {"@oven/bun-windows-x64", "sha512-9iCXtcNoh0fpbjttB6ee1m2nAJ2RNQSWbL4gW9DYW5NQfn61Twx/y3E3Ht5vlyD5eN3DKd5DaNJjkhy/IZ3+Fg=="},
	}[runtime.GOOS+"/"+runtime.GOARCH]
	pnpm := map[string]npmPackage{
		"linux/amd64":   {"@pnpm/exe.linux-x64", "sha512-FbXjzFxWxRxmNgeD6M6/YIHQuA+z3/hyvlPqCvrfe8aN0vekv+QUp7FrutIwqd2iqhOSuZWQHCTulRdCV/Qz6g=="},
		"linux/arm64":   {"@pnpm/exe.linux-arm64", "sha512-zsHXvsTqMDcydOY6DGD4JeNqWJD74IGPk+UodofXCAqBQza1BKnatmJJgoryqP6Mspnc4+cIdGXSlykB4mwbHg=="},
		"darwin/amd64":  {"@pnpm/exe.darwin-x64", "sha512-n42JtIdYRR2a+hjSscRH18q0igZPhr5mX8DOyRpRBX48pRwgRftlarqQwZZQ4etadE17+NHJX3rlS77940fWCQ=="},
		"darwin/arm64":  {"@pnpm/exe.darwin-arm64", "sha512-3lh5EZ3/x7mqcmhMcPeQNesUEP7cshw/xi2hiC7Agsv0MtFXaDuEYXSBafADmVjh04zKNQSbDoM3sLvnujHSiw=="},
		"windows/amd64": {"@pnpm/exe.win32-x64", "sha512-Nhj88NukbtfxL4tkH7S050ALVyNWASRIUnWaWccd4QRcDEansWbirYajrm/FeZt+VLz4gmi9lUGNi78wl0vT6Q=="},
	}[runtime.GOOS+"/"+runtime.GOARCH]
	yarn1 := npmPackage{"yarn", "sha512-prL3kGtyG7o9Z9Sv8IPfBNrWTDmXB4Qbes8A9rEzt6wkJV8mUvoirjU0Mp3GGAU06Y0XQyA3/2/RQFVuK7MTfg=="}
	yarn4 := npmPackage{"@yarnpkg/cli-dist", "sha512-jjv4NIPlz974CUxGIdQDuK7mRb1f26BFIdkCkuFcM/64LT9tTRVj7/UqEv9bcB8DKFvtUw680CVo71bEBsHjuA=="}
	uv := wheels{
		"0083454d25479f1cd03547c8c98c235b4af92bd07f0e61c3eae5d1cbb0c1834c", // manylinux_2_17_x86_64
		"26aaa1dce3ae90502b2d7aa15577587aa185e5ba13480afd03df6c95dc2bb55b", // musllinux_1_1_x86_64
		"fcd28fd87972f677f0e12d577842deb5d445adf36bcd4cd1ebaaec4c67788d7f", // manylinux_2_28_aarch64
		"b7db8b4913e6cd34e6aabbe08ff82fbac7c1edae57747ea23118ca460f060d44", // manylinux_2_17_aarch64, musllinux_1_1_aarch64
		"9c6fab087f35c8f8c0c79ad4c8a94f6804b983369c2887250fb753a70d8080fd", // macosx_10_12_x86_64
		"eb4f75e8ed770e1f142e03a134b9507e7f4710c4b2cec385d4bf8c5810a91094", // macosx_11_0_arm64
		"8c7c3eb32d84c711906dedd09df7379cf4d9f5bb84b8e58a1244ca0a8a1209d4", // win_amd64
	}
	return map[string]*pin{
		"bun":    {"1.5.0", bun.file("bin/" + exe("bun")), newTurn()},
		"pnpm":   {"12.31.0", pnpm.file(exe("pnpm")), newTurn()},
		"yarn@1": {"1.22.22", yarn1.file("lib/cli.js"), newTurn()},
		"yarn@4": {"4.19.0", yarn4.file("bin/yarn.js"), newTurn()},
		"uv":     {"0.12.21", uv.fetchUV, newTurn()},
	}
}

// pinned returns a tool, fetching it if it is not there. The executable gets
// its name by one rename, once it is checked and on disk; so processes may
// race to fetch it, or die doing so, and whatever has the name is whole.
func (t *Toolchain) pinned(ctx context.Context, name string, p *pin) (Program, error) {
	if t.dir == "" {
		return Program{}, fmt.Errorf("there is no folder to keep %s in; set HOME or XDG_CACHE_HOME", name)
	}
	name, _, _ = strings.Cut(name, "@")
	dir := filepath.Join(t.dir, strings.Join([]string{name, p.version, runtime.GOOS, runtime.GOARCH}, "-"))
	tool := Program{Name: name, Version: p.version, Path: filepath.Join(dir, exe(name)), Dirs: outsideUsr(dir)}
	if err := p.fetching.take(ctx); err != nil {
		return Program{}, err
	}
	defer p.fetching.release()
	if exists(tool.Path) {
		return tool, nil
	}
	t.log.Info("fetching "+name, "version", p.version)
	if err := t.fetch(ctx, p, tool.Path); err != nil && !exists(tool.Path) {
		return Program{}, fmt.Errorf("cannot fetch %s %s: %w", name, p.version, err)
	}
	return tool, nil
}

func (t *Toolchain) fetch(ctx context.Context, p *pin, target string) error {
	scratch, err := t.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fetched, err := p.fetch(ctx, t, p.version, scratch)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(fetched, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	// The modes are set outright because sandboxes run as another user, whatever the umask.
	dir := filepath.Dir(target)
	if err := errors.Join(os.Chmod(fetched, 0o755), os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	return os.Rename(fetched, target)
}

type npmPackage struct{ name, integrity string }

// file fetches the one file of the package that is the whole tool.
func (p npmPackage) file(name string) func(context.Context, *Toolchain, string, string) (string, error) {
	return func(ctx context.Context, t *Toolchain, version, scratch string) (string, error) {
		return p.fetch(ctx, t, version, scratch, "package/"+name)
	}
}

// fetch leaves the download to npm, which knows the host's registry, proxy and credentials.
func (p npmPackage) fetch(ctx context.Context, t *Toolchain, version, scratch, member string) (string, error) {
	if p.name == "" {
		return "", fmt.Errorf("there is no build for %s/%s; set installer = \"npm\" in slipway.toml", runtime.GOOS, runtime.GOARCH)
	}
	settings, err := t.npm.get(ctx, askNPM)
	if err != nil {
		return "", err
	}
	trust, err := trustEnv(settings.ca, scratch)
	if err != nil {
		return "", err
	}
	out, err := runNPM(ctx, fetchTimeout, trust, "pack", p.name+"@"+version, "--json=false", "--loglevel=error",
		"--pack-destination", scratch, "--cache", filepath.Join(scratch, "cache"))
	if err != nil {
		return "", fmt.Errorf("check the registry in `npm config list`: %w", err)
	}
	packed, err := os.Open(filepath.Join(scratch, strings.TrimSpace(out)))
	if err != nil {
		return "", err
	}
	defer packed.Close()
	sum := sha512.New()
	if _, err := io.Copy(sum, packed); err != nil {
		return "", err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(sum.Sum(nil)); got != p.integrity {
		return "", fmt.Errorf("the registry's %s has the checksum %s, not the pinned %s; check the registry in `npm config list`", p.name, got, p.integrity)
	}
	if _, err := packed.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	path := filepath.Join(scratch, filepath.Base(member))
	return path, extract(packed, member, path)
}

// extract copies one member of a .tar.gz to path.
func extract(packed io.Reader, member, path string) error {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if err != nil {
			return fmt.Errorf("no %s in the package: %w", member, err)
		}
		if header.Name != member {
			continue
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, entries)
		return errors.Join(err, file.Close())
	}
}

// wheels holds the SHA-256 of each platform's wheel.
type wheels []string

// fetchUV leaves the choice of wheel, the download and the checksum to pip.
func (w wheels) fetchUV(ctx context.Context, t *Toolchain, version, scratch string) (string, error) {
	install, err := t.wheelInstaller(ctx)
	if err != nil {
		return "", err
	}
	settings, err := t.pip.get(ctx, t.askPip)
	if err != nil {
		return "", err
	}
	trust, err := trustEnv(settings.ca, scratch)
	if err != nil {
		return "", err
	}
	requirements := filepath.Join(scratch, "requirements.txt")
	pinned := "uv==" + version + " --hash=sha256:" + strings.Join(w, " --hash=sha256:") + "\n"
	if err := os.WriteFile(requirements, []byte(pinned), 0o600); err != nil {
		return "", err
	}
	target := filepath.Join(scratch, "target")
	install = append(install, "--quiet", "--no-deps", "--only-binary", ":all:", "--require-hashes", "--target", target, "-r", requirements)
	if _, err := output(ctx, fetchTimeout, append(pipEnv(), trust...), install...); err != nil {
		return "", fmt.Errorf("check the index in `pip config list`: %w", err)
	}
	for _, scripts := range []string{"bin", "Scripts"} {
		if path := filepath.Join(target, scripts, exe("uv")); exists(path) {
			return path, nil
		}
	}
	return "", errors.New("the wheel holds no executable")
}
