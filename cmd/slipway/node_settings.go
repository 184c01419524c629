package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/audit"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/toolchain"
	"github.com/slipway-mcp/slipway/services/builder"
	"github.com/slipway-mcp/slipway/services/control"
	"github.com/slipway-mcp/slipway/services/fetcher"
	"github.com/slipway-mcp/slipway/services/spawner"
)

// settings are the operator's choices for a process that runs services.
type settings struct {
	listen, publicURL                        string
	adminListen, dashboardURL, metricsListen string
	tlsCert, tlsKey                          string
	plainHTTP                                bool
	retention                                bus.Retention
	nats, credentials                        string // of a cluster
	nodeMirror                               string
	origins                                  []string
	noSandbox, noAgentTools                  bool
	toolsSize                                int64
	shutdown                                 time.Duration

	oidc  access.OIDC
	fetch fetcher.Config
	build builder.Config
	run   spawner.Limits
}

func (s *settings) add(flags *pflag.FlagSet) {
	s.shutdown, s.toolsSize = 30*time.Second, toolchain.DefaultSize
	s.fetch = s.fetch.WithDefaults()
	s.build = s.build.WithDefaults()
	s.retention = audit.DefaultRetention()
	s.run = spawner.DefaultLimits()

	flags.SortFlags = false
	flags.StringVar(&s.listen, "listen", "127.0.0.1:7420", "the `address` to listen on")
	flags.StringVar(&s.publicURL, "public-url", "", "the `URL` by which clients reach it (default: that address)")
	flags.StringVar(&s.adminListen, "admin-listen", "", "serve the API and the dashboard only at this `address`")
	flags.StringVar(&s.dashboardURL, "dashboard-url", "", "the `URL` at which browsers reach the dashboard (default: that of --admin-listen, or else the public URL)")
	flags.StringVar(&s.metricsListen, "metrics-listen", "", "serve /metrics at this `address` too, with no token")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`; read again when it changes")
	flags.StringVar(&s.tlsKey, "tls-key", "", "the PEM `file` of that certificate's key")
	flags.BoolVar(&s.plainHTTP, "plain-http", false, "serve other machines without TLS, as behind a proxy that does it")
	flags.StringSliceVar(&s.origins, "origin", nil, "the `origin` of a web page that may call servers; repeat it, or use commas")
	flags.BoolVar(&s.noSandbox, "no-sandbox", false, "for development: run repositories' code as you, with no isolation")
	flags.BoolVar(&s.noAgentTools, "no-agent-tools", false, "serve neither /mcp nor its uploads")
	flags.Var(duration(&s.shutdown), "shutdown-timeout", "how long calls may go on once slipway is told to stop; a second signal cuts them off")
	flags.Var(duration(&s.retention.Age), "audit-age", "how long audit records are kept")
	flags.Var(size(&s.retention.Calls), "audit-calls-size", "the size of one team's audit of calls and refusals")
	flags.Var(size(&s.retention.Changes), "audit-changes-size", "the size of one team's audit of changes")
	addOIDC(flags, &s.oidc)

	flags.Var(duration(&s.fetch.Timeout), "download-timeout", "the time for resolving and downloading a source")
	flags.Var(duration(&s.fetch.PollInterval), "poll-interval", "the time between looks at a followed branch; longer if GitHub's rate limit demands")
	flags.Var(size(&s.fetch.Quota), "source-size", "the size of an extracted source")

	flags.StringVar(&s.nodeMirror, "node-mirror", toolchain.OfficialNodeMirror, "the `URL` to fetch a Node from that the host lacks; empty for none")
	flags.Var(number(&s.build.Workers), "builds", "how many builds run at once")
	flags.Var(duration(&s.build.InstallTimeout), "install-timeout", "the time for installing dependencies")
	flags.Var(duration(&s.build.BuildTimeout), "build-timeout", "the time for building")
	flags.Var(duration(&s.build.CPU), "build-cpu", "processor time of one step of a build")
	flags.Lookup("build-cpu").DefValue = "1m for each core"
	flags.Var(size(&s.build.Workspace), "workspace-size", "the size of a build's source, dependencies, caches and output")
	flags.Var(size(&s.build.Memory), "build-memory", "the memory of a build, beside its workspace")
	flags.Var(number(&s.build.Processes), "build-processes", "processes and threads of one step of a build")
	flags.Var(size(&s.toolsSize), "tools-size", "the size of the installers and runtimes that slipway fetches")
	flags.Var(size(&s.run.Release), "release-size", "the size of a release")

	flags.Var(size(&s.run.Process.Memory), "memory", "the memory of an instance")
	flags.Var(number(&s.run.Process.Processes), "processes", "processes and threads of an instance")
	flags.Var(number(&s.run.Process.Files), "open-files", "open files of each process of an instance")
	flags.Var(size(&s.run.Process.Tmp), "tmp-size", "the size of an instance's /tmp")
	flags.Var(size(&s.run.Data), "data-size", "the size of an instance's /data")
	flags.Var(size(&s.run.Directories), "releases-memory", "the memory for all unpacked releases together; past it, those that no process uses are dropped until needed")
	flags.Var(size(&s.run.Message), "message-size", "the size of an MCP message from a server")
	flags.Var(duration(&s.run.Handshake), "handshake-timeout", "the time for a server to start and shake hands")
	flags.Var(duration(&s.run.Drain), "drain-timeout", "the time for calls to a process that is being replaced")
	flags.Var(duration(&s.run.DataDrain), "data-drain-timeout", "the time for those calls while others wait for its /data")
	flags.Var(duration(&s.run.Stop), "stop-timeout", "the time for a process to exit before it is killed")
	flags.Var(duration(&s.run.FreezeAfter), "freeze-after", "idle time after which an instance is frozen")
	flags.Var(duration(&s.run.DormantAfter), "dormant-after", "idle time after which its process is ended; the next call wakes it")
}

func addOIDC(flags *pflag.FlagSet, o *access.OIDC) {
	o.MaxAge = time.Hour
	flags.StringVar(&o.Issuer, "oidc-issuer", "", "the `URL` of the identity provider that members sign in with")
	flags.StringVar(&o.ClientID, "oidc-client-id", "", "slipway's client `id` there; any secret goes in SLIPWAY_OIDC_CLIENT_SECRET")
	flags.StringVar(&o.GroupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists someone's groups")
	flags.StringVar(&o.Scope, "oidc-scope", "mcp", "the `scope` that an access token needs to call tools")
	flags.StringVar(&o.Audience, "oidc-audience", "", "an `audience` to accept at every endpoint, if the provider cannot name each")
	flags.StringVar(&o.Prompt, "oidc-prompt", "consent", "the `prompt` that slipway login sends; empty for none")
	flags.Var(duration(&o.MaxAge), "oidc-max-age", "how long the provider's word is believed")
}

// provider is nil unless one is set up. Its secret has no flag, since others can read a command line.
func (s *settings) provider() (*access.Provider, error) {
	o := s.oidc
	o.ClientSecret = strings.TrimSpace(os.Getenv("SLIPWAY_OIDC_CLIENT_SECRET"))
	return access.NewProvider(o)
}

// agents reads the operator's settings for the agent tools.
func (s *settings) agents(getenv func(string) string) (control.Agents, error) {
	read := func(name string, most int64) (int64, error) {
		text := getenv(name)
		if text == "" {
			return 0, nil
		}
		if value, err := strconv.ParseInt(text, 10, 64); err == nil && value > 0 && value <= most {
			return value, nil
		}
		return 0, fmt.Errorf("%s is %.70q; give a whole number from 1 to %d", name, text, most)
	}
	upload, err := read("MCP_DEPLOY_MAX_UPLOAD_BYTES", 1<<40)
	if err != nil {
		return control.Agents{}, err
	}
	concurrent, err := read("MCP_DEPLOY_MAX_CONCURRENT", 1000)
	return control.Agents{Off: s.noAgentTools, MaxUpload: upload, MaxConcurrent: int(concurrent), Version: version()}, err
}
