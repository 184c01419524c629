package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// launch starts the test binary in a role, and waits until it is up.
func launch(t *testing.T, role string, cmd *exec.Cmd) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	must(t, r.SetReadDeadline(time.Now().Add(30*time.Second)))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), w, w
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	must(t, w.Close())
	await(t, r, "up")
	return r
}

func TestNothingOutlivesKill9(t *testing.T) {
	for _, role := range []string{"running", "frozen", "frozen v1", "disabled"} {
		t.Run(role, func(t *testing.T) {
			neighbour, dir := openHost(t, Config{}), t.TempDir()
			cmd := exec.Command("/proc/self/exe", dir)
			output := launch(t, role, cmd)
			if _, err := os.Stat(dir + "/volume/file"); role != "disabled" && !os.IsNotExist(err) {
				t.Errorf("the volume shows outside its namespace: %v", err)
			}
			must(t, cmd.Process.Kill())
			_ = cmd.Wait()
			cgroups := strings.Fields(readFile(dir + "/cgroups"))
			for _, cgroup := range cgroups {
				if held, err := lock(cgroup, 0); err == nil { // it is free once the worker is dead
					must(t, held.Close())
				}
			}
			if role == "frozen v1" {
				openHost(t, Config{})
			}
			if rest, err := io.ReadAll(output); err != nil {
				t.Fatalf("a process still holds the output: %v %s", err, rest)
			}
			openHost(t, Config{})
			for _, cgroup := range cgroups {
				// Another slipway on this machine may be half way through the same sweep.
				if !eventually(func() bool { _, err := os.Stat(cgroup); return os.IsNotExist(err) }) {
					t.Errorf("%s outlived the next start", cgroup)
				}
			}
			expect(t, neighbour, "echo untouched", Spec{}, "untouched")
		})
	}
}

func TestCtrlCArrivesOnceAndTheExitCodeComesBack(t *testing.T) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer keyboard.Close()
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()

	cmd := exec.Command("/proc/self/exe")
	cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	output := launch(t, "signals", cmd)
	for range 5 {
		_, err = keyboard.WriteString("\x03")
		must(t, err)
		await(t, output, "interrupt")
	}
	must(t, cmd.Process.Signal(unix.SIGTERM))
	await(t, output, "terminated")
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 42 {
		t.Errorf("got %v, want exit status 42", cmd.ProcessState)
	}
}

func TestOrphansAreReapedAndOwnChildrenAreNot(t *testing.T) {
	own := exec.Command("sh", "-c", "exit 5")
	must(t, own.Start())
	orphan, err := exec.Command("sh", "-c", "sleep 0.05 & printf $!").Output()
	must(t, err)
	reaped := func() bool { _, err := os.Stat("/proc/" + string(orphan)); return os.IsNotExist(err) }
	if !eventually(func() bool { return eventually(reaped) }) {
		t.Error("the orphan is still a zombie")
	}
	if err := own.Wait(); own.ProcessState.ExitCode() != 5 {
		t.Errorf("a child's exit status was taken: %v", err)
	}
}
