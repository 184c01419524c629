package main

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/builder"
	"github.com/slipway-mcp/slipway/services/fetcher"
	"github.com/slipway-mcp/slipway/services/spawner"
)

// settings are the operator's choices for a process that runs services.
type settings struct {
	listen, publicURL string
	nodeMirror        string
	origins, allow    []string
	noSandbox         bool
	toolsSize         int64
	shutdown          time.Duration

	fetch fetcher.Config
	build builder.Config
	run   spawner.Limits
}

func (s *settings) add(flags *pflag.FlagSet) {
	s.shutdown, s.toolsSize = 30*time.Second, toolchain.DefaultSize
	s.fetch = s.fetch.WithDefaults()
	s.build = s.build.WithDefaults()
	s.run = spawner.DefaultLimits()

	flags.SortFlags = false
	flags.StringVar(&s.listen, "listen", "127.0.0.1:7420", "the `address` to listen on")
	flags.StringVar(&s.publicURL, "public-url", "", "the `URL` by which clients reach it (default: that address)")
	flags.StringSliceVar(&s.origins, "origin", nil, "the `origin` of a web page that may call servers; repeatable")
	flags.StringSliceVar(&s.allow, "allow", nil, "a private `URL` or HOST:PORT that servers may reach, or a remote server may be at; repeatable")
	flags.BoolVar(&s.noSandbox, "no-sandbox", false, "for development: run repositories' code as you, with no isolation")
	flags.Var(duration(&s.shutdown), "shutdown-timeout", "how long calls may go on once slipway is told to stop")

	flags.Var(duration(&s.fetch.Timeout), "download-timeout", "for resolving and downloading a source")
	flags.Var(duration(&s.fetch.PollInterval), "poll-interval", "between looks at a followed branch; longer if GitHub's rate limit demands")
	flags.Var(size(&s.fetch.Quota), "source-size", "of an extracted source")

	flags.StringVar(&s.nodeMirror, "node-mirror", toolchain.OfficialNodeMirror, "the `URL` to fetch a Node from that the host lacks; empty for none")
	flags.Var(number(&s.build.Workers), "builds", "how many builds run at once")
	flags.Var(duration(&s.build.InstallTimeout), "install-timeout", "for installing dependencies")
	flags.Var(duration(&s.build.BuildTimeout), "build-timeout", "for building")
	flags.Var(duration(&s.build.CPU), "build-cpu", "processor time of one step of a build")
	flags.Var(size(&s.build.Workspace), "workspace-size", "of a build's source, dependencies, caches and output")
	flags.Var(size(&s.build.Memory), "build-memory", "of a build, beside its workspace")
	flags.Var(size(&s.toolsSize), "tools-size", "of the installers and runtimes that slipway fetches")
	flags.Var(size(&s.run.Release), "release-size", "of a release")

	flags.Var(size(&s.run.Process.Memory), "memory", "of an instance")
	flags.Var(number(&s.run.Process.Processes), "processes", "processes and threads of an instance")
	flags.Var(number(&s.run.Process.Files), "open-files", "of each process of an instance")
	flags.Var(size(&s.run.Process.Tmp), "tmp-size", "of an instance's /tmp")
	flags.Var(size(&s.run.Data), "data-size", "of an instance's /data")
	flags.Var(size(&s.run.Directories), "releases-memory", "for all unpacked releases together")
	flags.Var(size(&s.run.Message), "message-size", "of an MCP message from a server")
	flags.Var(duration(&s.run.Handshake), "handshake-timeout", "for a server to start and shake hands")
	flags.Var(duration(&s.run.Drain), "drain-timeout", "for calls to a process that is being replaced")
	flags.Var(duration(&s.run.DataDrain), "data-drain-timeout", "the same, while other calls wait for its /data")
	flags.Var(duration(&s.run.Stop), "stop-timeout", "for a process to exit before it is killed")
	flags.Var(duration(&s.run.FreezeAfter), "freeze-after", "idle time after which an instance is frozen")
	flags.Var(duration(&s.run.DormantAfter), "dormant-after", "idle time after which its process is ended")
}

// address resolves --listen. Only a host that can bound what it runs may be reached from other machines.
func (s *settings) address(cgroups bool) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", s.listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--listen: %w; give a host and a port, such as 127.0.0.1:7420", err)
	case address.IP.IsLoopback():
	case s.noSandbox:
		return nil, fmt.Errorf("with --no-sandbox slipway listens only on loopback, which %s is not; drop --no-sandbox, or use --listen 127.0.0.1:%d", s.listen, address.Port)
	case !cgroups:
		return nil, fmt.Errorf("with no writable cgroup slipway listens only on loopback, which %s is not; "+
			"start it under systemd-run --scope -p Delegate=yes (add --user when not root), or use --listen 127.0.0.1:%d", s.listen, address.Port)
	}
	return address, nil
}

func (s *settings) bind(cgroups bool) (net.Listener, error) {
	address, err := s.address(cgroups)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen", s.listen, errors.Unwrap(err))
	}
	return listener, nil
}

// localURL is how programs on this machine reach a listener.
func localURL(address net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
