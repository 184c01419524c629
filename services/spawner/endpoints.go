package spawner

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-mcp/slipway/pkg/deployment"
)

const (
	maxPrinted   = 6
	maxEndpoints = 100
)

var (
	printedURL = regexp.MustCompile(`https?://(?:\[[0-9a-fA-F:]*\]|[\w.-]*|::):(\d+|\*\*\*)(/[\w./~-]*)?`)
	// As in "POST /api/rpc" and "MCP endpoint: /rpc".
	printedPath = regexp.MustCompile(`(?i)\b(?:post|endpoint|path|at|on):? +(/[\w./~-]*)(?:$|[^:\w./~-])`)
)

// endpoints lists where a port may speak MCP, the likeliest first. said is the process's output.
func endpoints(s *search, port int, said string) (all []deployment.Start) {
	host := net.JoinHostPort("localhost", strconv.Itoa(port))
	if known := s.known; overHTTP(known.Transport) && (s.transport == "" || s.transport == known.Transport) {
		if name, _, err := net.SplitHostPort(known.Host); err == nil {
			known.Host = net.JoinHostPort(name, strconv.Itoa(port))
		}
		known.Port, known.Extra = port, ""
		all = append(all, known)
		if s.exact {
			return all
		}
	}
	printed, _ := printedEndpoints(said, port)
	for _, usual := range []struct {
		transport string
		paths     []string
	}{
		{deployment.HTTP, []string{"/mcp", "/", "/mcp/", "/api/mcp", "/v1/mcp", "/stream"}},
		{deployment.SSE, []string{"/sse", "/mcp/sse", "/mcp", "/"}},
	} {
		for _, path := range slices.Concat(printed, usual.paths) {
			e := deployment.Start{Transport: usual.transport, Port: port, Path: path, Host: host}
			if (s.transport == "" || s.transport == e.Transport) && !slices.Contains(all, e) {
				all = append(all, e)
			}
		}
	}
	return all
}

// otherHosts is an endpoint under each of the other names that a server may insist on.
func otherHosts(e deployment.Start, said string) (all []deployment.Start) {
	_, printed := printedEndpoints(said, e.Port)
	port := ":" + strconv.Itoa(e.Port)
	for _, host := range slices.Concat(printed, []string{"127.0.0.1" + port, "localhost", "127.0.0.1", "0.0.0.0" + port}) {
		e.Host = host
		if !slices.Contains(all, e) {
			all = append(all, e)
		}
	}
	return all
}

// printedEndpoints finds the paths and hosts that a process has named for a port.
func printedEndpoints(said string, port int) (paths, hosts []string) {
	add := func(list *[]string, item string) {
		if item != "" && item != "/" && len(item) <= 255 && len(*list) < maxPrinted && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	for _, match := range printedURL.FindAllStringSubmatch(said, -1) {
		if match[1] != strconv.Itoa(port) && match[1] != "***" { // as a port is masked that a variable holds
			continue
		}
		add(&paths, strings.TrimRight(match[2], "."))
		if u, err := url.Parse(match[0]); err == nil && u.Hostname() != "" {
			add(&hosts, u.Host)
		}
	}
	for line := range strings.Lines(said) {
		// A server that logs requests repeats the paths that were tried, with their status.
		if match := printedPath.FindStringSubmatch(line); match != nil && !strings.Contains(line, " 40") {
			add(&paths, strings.TrimRight(match[1], "."))
		}
	}
	return paths, hosts
}
