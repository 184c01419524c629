package sandbox

import (
	"os"
	"testing"
)

func TestTheHostsRegistrySettingsReadAsEmpty(t *testing.T) {
	runtime := t.TempDir()
	must(t, os.Chmod(runtime, 0o755))
	must(t, os.Mkdir(runtime+"/etc", 0o755))
	for _, name := range []string{"/etc/npmrc", "/pip.conf", "/etc/other"} {
		must(t, os.WriteFile(runtime+name, []byte(name), 0o644))
	}
	spec := Spec{Dir: runtime, Mounts: []Mount{{Source: runtime, Target: runtime}}}
	expect(t, openHost(t, Config{}), `echo "[$(cat etc/npmrc pip.conf etc/other; cat /usr/etc/npmrc 2>/dev/null)]"`, spec, "[/etc/other]")
}
