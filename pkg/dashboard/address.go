package dashboard

import (
	"net/url"
	"path"
	"strconv"
	"strings"
)

const maxNext = 1000

func teamURL(team string) string { return "/teams/" + url.PathEscape(team) }

func serverURL(team, name string) string {
	return "/servers/" + url.PathEscape(team) + "/" + url.PathEscape(name)
}

func deploymentURL(team, name string, number int) string {
	return serverURL(team, name) + "/deployments/" + strconv.Itoa(number)
}

// teamIn returns the team that a local address is about, if any.
func teamIn(address string) string {
	address, _, _ = strings.Cut(address, "?")
	if parts := strings.Split(address, "/"); len(parts) > 2 && (parts[1] == "teams" || parts[1] == "servers") {
		return parts[2]
	}
	return ""
}

// local returns an address if it is a page of the dashboard's to go to after signing in, and otherwise the front page.
func local(address string) string {
	u, err := url.Parse(address)
	if err != nil || len(address) > maxNext || !strings.HasPrefix(address, "/") || u.Host != "" ||
		strings.Contains(u.Path, `\`) || path.Clean(u.Path) != u.Path || strings.HasPrefix(u.Path, "/sign-") {
		return "/"
	}
	return u.RequestURI()
}

func withNext(address, next string) string {
	if next = local(next); next == "/" {
		return address
	}
	return address + "?" + url.Values{"next": {next}}.Encode()
}
