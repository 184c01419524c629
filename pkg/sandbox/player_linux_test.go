package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const playerPort = 8000

// play is the test binary's main when it has a role.
func play(role string) int {
	switch role {
	case "syscalls":
		fmt.Println("unshare:", unix.Unshare(0))
		_, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0)
		fmt.Println("packet socket:", err)
		_, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		fmt.Println("TCP socket:", err)
	case "server":
		listener := sure(net.Listen("tcp", fmt.Sprint("127.0.0.1:", playerPort)))
		fmt.Println("listening")
		greet(listener)
	case "client":
		if conn, err := net.Dial("tcp", os.Args[1]); err != nil {
			fmt.Println("no connection")
		} else {
			sure(io.Copy(os.Stdout, conn))
		}
	case "signals":
		sure(0, Supervise())
		signals := make(chan os.Signal, 10)
		signal.Notify(signals, unix.SIGINT, unix.SIGTERM)
		fmt.Println("up")
		for s := range signals {
			if fmt.Println(s); s == unix.SIGTERM {
				return 42
			}
		}
	default:
		playPlatform(role)
	}
	return 0
}

// playPlatform starts a sandbox that shares its stdout, lists its cgroups in a file, and waits to be killed.
func playPlatform(role string) {
	if role != "disabled" {
		sure(0, Supervise())
	}
	h := sure(Open(Config{Dir: os.Args[1], Disabled: role == "disabled"}))
	var cgroups []string
	if h.HasCgroups() {
		if role == "frozen v1" {
			onlyV1(h)
		}
		cgroups = h.isolation.cgroups.parent.dirs()
	}
	sure(0, os.WriteFile(os.Args[1]+"/cgroups", []byte(strings.Join(cgroups, " ")), 0o644))
	sure(sure(h.Volume(os.Args[1]+"/volume", 1<<20)).Root.Create("file"))
	r, w, err := os.Pipe()
	sure(0, err)
	p := sure(h.Start(Spec{Args: []string{"/bin/sh", "-c", "echo >&2; exec /bin/sleep 600"}, Stdout: os.Stdout, Stderr: w}))
	sure(r.Read(make([]byte, 1)))
	if strings.HasPrefix(role, "frozen") && h.HasCgroups() {
		sure(0, p.Freeze())
	}
	fmt.Println("up")
	time.Sleep(10 * time.Minute)
}

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprintln(conn, "hello")
		_ = conn.Close()
	}
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
