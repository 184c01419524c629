package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/egress"
)

// playing runs the test binary, in a role, as /player in a sandbox.
func playing(t *testing.T, role string) Spec {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return Spec{Env: []string{roleVariable + "=" + role}, Mounts: []Mount{{Source: self, Target: "/player"}}}
}

func TestCheckPassesWhereSandboxesWorkAndNamesTheFixWithoutBubblewrap(t *testing.T) {
	must(t, Check())
	t.Setenv("PATH", t.TempDir())
	_, opened := Open(Config{})
	for _, err := range []error{Check(), opened} {
		if err == nil || !strings.Contains(err.Error(), "install bubblewrap") {
			t.Errorf("got %v, want advice to install bubblewrap", err)
		}
	}
}

func TestSandboxSeesNothingOfTheHost(t *testing.T) {
	h := openHost(t, Config{})
	t.Setenv("HOST_SECRET", "x")
	for script, want := range map[string]string{
		"id -un; uname -n":                      "sandbox\nsandbox",
		"env | grep -c HOST_SECRET":             "0",
		"ls -d /root /home /sys /var /run 2>&-": "",
		"ls /proc/$$/fd; true":                  "0\n1\n2",
		"echo /proc/[0-9]*":                     "/proc/1 /proc/2",
		"echo reopened >/dev/stderr":            "reopened",
		"echo $(grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status)":      "CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2",
		"for d in / /etc /usr /dev /tmp /dev/shm; do [ -w $d ] && echo $d; done": "/tmp\n/dev/shm",
	} {
		expect(t, h, script, Spec{}, want)
	}
}

func TestSeccompRefusesListedCallsAndSocketFamilies(t *testing.T) {
	expect(t, openHost(t, Config{}), "/player", playing(t, "syscalls"),
		"unshare: operation not permitted\npacket socket: address family not supported by protocol\nTCP socket: <nil>")
}

func TestLargestEnvironmentArrivesAndIsOnNoCommandLine(t *testing.T) {
	spec := Spec{Env: []string{"ODD=a b\n--bind / /x $HOME"}}
	for i := range 100 {
		spec.Env = append(spec.Env, fmt.Sprintf("V%d=%s", i, strings.Repeat("hush", 8<<10)))
	}
	p, r := start(t, openHost(t, Config{}), `echo ${#V0} ${#V99} "$ODD"; exec sleep 60`, spec)
	await(t, r, "32768 32768 a b\n--bind / /x $HOME")
	for _, file := range []string{"cmdline", "environ"} {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.tree.(*jail).bwrap.Process.Pid, file))
		must(t, err)
		if strings.Contains(string(content), "hush") {
			t.Errorf("a value is in bubblewrap's %s", file)
		}
	}
}

func TestMountsNestAndWorkUnderPrivateFolders(t *testing.T) {
	h, dir := openHost(t, Config{}), t.TempDir()
	must(t, os.Chmod(dir, 0o700))
	for _, name := range []string{"app", "deps", "cache"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name, "f"), []byte(name+"\n"), 0o644))
		must(t, h.Grant(filepath.Join(dir, name)))
	}
	spec := Spec{Dir: "/app", Mounts: []Mount{
		{Source: dir + "/app", Target: "/app"},
		{Source: "deps", Within: dir, Target: "/app/node_modules"},
		{Source: dir + "/cache", Within: dir, Target: "/app/cache", Writable: true},
		{Source: dir + "/deps/f", Target: "/etc/deep/file"},
	}}
	expect(t, h, "cat f node_modules/f /etc/deep/file; touch x node_modules/x cache/x 2>&-; ls x */x 2>&-", spec, "app\ndeps\ndeps\ncache/x")
}

func TestLinksNeverLeadAMountOutside(t *testing.T) {
	h, tree, outside := openHost(t, Config{}), t.TempDir(), t.TempDir()
	must(t, os.Chmod(tree, 0o755))
	must(t, os.Symlink(outside, tree+"/absolute"))
	must(t, os.Symlink("../"+filepath.Base(outside), tree+"/relative"))
	must(t, os.Symlink("../../../../.."+outside, tree+"/climbing"))
	for _, source := range []string{"absolute", "relative", tree + "/relative", "..", outside} {
		_, err := h.Start(Spec{Args: []string{"/bin/true"}, Mounts: []Mount{{Source: source, Within: tree, Target: "/m"}}})
		if err == nil || !strings.Contains(err.Error(), "leads out of") {
			t.Errorf("source %s: got %v, want a refusal", source, err)
		}
	}
	for _, target := range []string{"/m/absolute/made", "/m/climbing/made"} {
		_, err := h.Start(Spec{Args: []string{"/bin/true"}, Mounts: []Mount{{Source: tree, Target: "/m"}, {Source: tree, Target: target}}})
		if made, _ := os.ReadDir(outside); err == nil || len(made) > 0 {
			t.Errorf("target %s: got %v, and %v outside", target, err, made)
		}
	}
}

func TestGrantFollowsNoLink(t *testing.T) {
	tree, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, tree+"/link"))
	must(t, os.MkdirAll(tree+"/a/\xff", 0o700))
	must(t, openHost(t, Config{}).Grant(tree))
	granted, _ := hostIdentity()
	for path, want := range map[string]int{outside: os.Getuid(), tree + "/a/\xff": granted} {
		info, err := os.Stat(path)
		must(t, err)
		if got := int(info.Sys().(*syscall.Stat_t).Uid); got != want {
			t.Errorf("%q belongs to %d, want %d", path, got, want)
		}
	}
}

func TestVolumeFillsByBytesOrFilesAndCloseDeletesIt(t *testing.T) {
	h := openHost(t, Config{})
	for _, script := range []string{"head -c 2M /dev/zero >big", "mkdir -m 0 locked; touch $(seq 300)"} {
		v, err := h.Volume(t.TempDir()+"/team/server", 1<<20)
		must(t, err)
		if _, err := h.Volume(v.Path, 1<<20); err == nil || v.Full() || v.Used() != 0 {
			t.Errorf("a new volume: full %v, used %d, making it again gave %v", v.Full(), v.Used(), err)
		}
		output, _ := run(t, h, script, Spec{Dir: "/v", Mounts: []Mount{{Source: v.Path, Target: "/v", Writable: true}}})
		if !strings.Contains(output, "No space left") || !v.Full() {
			t.Errorf("%s: full %v, output %.100q", script, v.Full(), output)
		}
		must(t, v.Close())
		must(t, v.Close())
		if _, err := os.Stat(v.Path); !os.IsNotExist(err) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestDialReachesOnlyThatSandboxsLoopback(t *testing.T) {
	h := openHost(t, Config{})
	server, r := start(t, h, "/player", playing(t, "server"))
	await(t, r, "listening")
	conn, err := server.Dial(t.Context(), playerPort)
	must(t, err)
	defer conn.Close()
	await(t, conn, "hello")

	other, _ := start(t, h, "sleep 60", Spec{Network: egress.Policy{Public: true}})
	if got, others := fmt.Sprint(server.Ports()), other.Ports(); got != fmt.Sprint([]int{playerPort}) || len(others) > 0 {
		t.Errorf("the server listens on %s, and an idle sandbox on %v", got, others)
	}
	if _, err := other.Dial(t.Context(), playerPort); err == nil {
		t.Error("another sandbox has the same loopback")
	}
	server.Kill()
	<-server.Done()
	if _, err := server.Dial(t.Context(), playerPort); err == nil {
		t.Error("dialled a sandbox that is gone")
	}
}

func TestHostsLoopbackIsReachedOnlyAsARegistry(t *testing.T) {
	h := openHost(t, Config{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go greet(listener)
	port := listener.Addr().(*net.TCPAddr).Port
	spec, script := playing(t, "client"), fmt.Sprint("/player localhost:", port)
	spec.Network = egress.Policy{Public: true}
	expect(t, h, script, spec, "no connection")
	spec.Network = egress.Policy{Registries: []string{fmt.Sprintf("http://localhost:%d/", port), "http://" + listener.Addr().String()}}
	expect(t, h, script, spec, "hello")
}

func TestEverythingWorksRootless(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("SKIPPED: this run is rootless already, so running as root is not tested")
	}
	dir, err := os.MkdirTemp("", "rootless")
	must(t, err)
	defer os.RemoveAll(dir)
	must(t, os.Chmod(dir, 0o755))
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(dir+"/test", self, 0o755))
	cmd := exec.Command(dir + "/test")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("as uid 65534: %v\n%s", err, output)
	}
}

func BenchmarkStart(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("sh", "-c", "echo up").Run())
		}
	})
	for _, volumes := range []int{0, 1000} {
		b.Run(fmt.Sprint("volumes=", volumes), func(b *testing.B) {
			h, dir := openHost(b, Config{}), b.TempDir()
			for i := range volumes {
				v, err := h.Volume(fmt.Sprint(dir, "/", i), 1<<20)
				must(b, err)
				defer v.Close()
			}
			spec := Spec{Network: egress.Policy{Public: true}, Limits: Limits{Memory: 512 << 20, Processes: 1000, Files: 1024}}
			for b.Loop() {
				p, r := start(b, h, "echo up", spec)
				await(b, r, "up")
				b.StopTimer()
				_, _ = io.Copy(io.Discard, r)
				<-p.Done()
				b.StartTimer()
			}
		})
	}
}
