//go:build containers && linux

package containers

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	"go.yaml.in/yaml/v3"
)

const composeFolder = "../deploy/compose"

// service is what the tests take from compose.yaml, so that a container has just the privileges and files given there.
type service struct {
	Image, User, Cgroup                 string
	Entrypoint, Command, Volumes, Tmpfs []string
	Environment                         map[string]string
	Scale                               int
	WorkingDir                          string   `yaml:"working_dir"`
	ReadOnly                            bool     `yaml:"read_only"`
	CapAdd                              []string `yaml:"cap_add"`
	CapDrop                             []string `yaml:"cap_drop"`
	SecurityOpt                         []string `yaml:"security_opt"`
}

// stack is one test's containers, with a network and volumes of their own.
type stack struct {
	t        *testing.T
	docker   *testcontainers.DockerProvider
	services map[string]service
	network  *testcontainers.DockerNetwork
	image    string
	replicas map[string][]testcontainers.Container
}

// newStack builds the image, and starts nothing.
func newStack(t *testing.T) *stack {
	text, err := os.ReadFile(composeFolder + "/compose.yaml")
	require.NoError(t, err)
	var file struct{ Services map[string]service }
	require.NoError(t, yaml.Unmarshal(interpolate(text), &file))

	s := &stack{t: t, services: file.Services, replicas: map[string][]testcontainers.Container{}}
	s.docker, err = testcontainers.NewDockerProvider()
	require.NoError(t, err, "these tests need a Docker engine")
	t.Cleanup(func() { s.docker.Close() })
	build := testcontainers.FromDockerfile{Context: "..", Dockerfile: "deploy/compose/Dockerfile", Repo: "slipway", Tag: "test", BuildArgs: map[string]*string{}}
	for _, name := range []string{"GO_IMAGE", "NODE_IMAGE"} {
		if image := os.Getenv(name); image != "" {
			build.BuildArgs[name] = &image
		}
	}
	s.image, err = s.docker.BuildImage(t.Context(), &testcontainers.ContainerRequest{FromDockerfile: build})
	require.NoError(t, err)
	s.network, err = network.New(t.Context())
	require.NoError(t, err)
	testcontainers.CleanupNetwork(t, s.network)
	t.Cleanup(s.removeVolumes)
	return s
}

// interpolate fills in each ${NAME:-default}.
func interpolate(text []byte) []byte {
	variable := regexp.MustCompile(`\$\{(\w+):-([^}]*)\}`)
	return variable.ReplaceAllFunc(text, func(match []byte) []byte {
		parts := variable.FindSubmatch(match)
		if value := os.Getenv(string(parts[1])); value != "" {
			return []byte(value)
		}
		return parts[2]
	})
}

// start starts all of a service's replicas.
func (s *stack) start(name string, options ...testcontainers.ContainerCustomizer) {
	spec := s.services[name]
	image := strings.Replace(spec.Image, "slipway:local", s.image, 1)
	options = slices.Insert(options, 0, []testcontainers.ContainerCustomizer{
		testcontainers.WithCmd(spec.Command...),
		testcontainers.WithEntrypoint(spec.Entrypoint...),
		testcontainers.WithEnv(maps.Clone(spec.Environment)),
		testcontainers.WithConfigModifier(func(c *container.Config) { c.User, c.WorkingDir = spec.User, spec.WorkingDir }),
		testcontainers.WithHostConfigModifier(func(h *container.HostConfig) { s.confine(spec, h) }),
	}...)
	for range max(spec.Scale, 1) {
		c, err := testcontainers.Run(s.t.Context(), image, options...)
		testcontainers.CleanupContainer(s.t, c, testcontainers.StopTimeout(0))
		require.NoError(s.t, err, name)
		s.replicas[name] = append(s.replicas[name], c)
		s.t.Cleanup(func() { s.logIfFailed(name, c) })
	}
}

// join starts a service on the stack's network, where its name finds it.
func (s *stack) join(name string, options ...testcontainers.ContainerCustomizer) {
	s.start(name, append(options, network.WithNetwork([]string{name}, s.network))...)
}

func (s *stack) confine(spec service, h *container.HostConfig) {
	h.ReadonlyRootfs, h.CapAdd, h.CapDrop, h.SecurityOpt = spec.ReadOnly, spec.CapAdd, spec.CapDrop, spec.SecurityOpt
	h.CgroupnsMode, h.Tmpfs = container.CgroupnsMode(spec.Cgroup), map[string]string{}
	for _, path := range spec.Tmpfs {
		h.Tmpfs[path] = ""
	}
	for _, volume := range spec.Volumes {
		source, rest, named := strings.Cut(volume, ":")
		switch {
		case !named:
			h.Mounts = append(h.Mounts, mount.Mount{Type: mount.TypeVolume, Target: volume})
		case strings.HasPrefix(source, "."):
			path, err := filepath.Abs(filepath.Join(composeFolder, source))
			require.NoError(s.t, err)
			h.Binds = append(h.Binds, path+":"+rest)
		default:
			h.Binds = append(h.Binds, s.network.Name+"-"+volume)
		}
	}
}

func (s *stack) removeVolumes() {
	ctx, docker := context.Background(), s.docker.Client()
	volumes, err := docker.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", s.network.Name)})
	require.NoError(s.t, err)
	for _, volume := range volumes.Items {
		_, err := docker.VolumeRemove(ctx, volume.Name, client.VolumeRemoveOptions{})
		require.NoError(s.t, err)
	}
}

func (s *stack) logIfFailed(name string, c testcontainers.Container) {
	if !s.t.Failed() {
		return
	}
	if log, err := c.Logs(context.Background()); err == nil {
		defer log.Close()
		text, _ := io.ReadAll(log)
		s.t.Logf("the end of %s's log:\n%s", name, text[max(0, len(text)-1500):])
	}
}

// kill is kill -9, and returns once the container has ended.
func (s *stack) kill(c testcontainers.Container) {
	_, err := s.docker.Client().ContainerKill(s.t.Context(), c.GetContainerID(), client.ContainerKillOptions{})
	require.NoError(s.t, err)
	eventually(s.t, "a killed container has ended", func() bool {
		state, err := c.State(s.t.Context())
		return err == nil && !state.Running
	})
}
