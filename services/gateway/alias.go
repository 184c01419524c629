package gateway

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"
)

const (
	separator = "__"
	maxAlias  = 64 // what clients and model APIs accept
	maxPrefix = 40
	markSize  = len("-H") + 8
)

var (
	// A plain prefix neither holds the separator nor ends in part of it, so an alias splits one way only.
	plainPrefix = regexp.MustCompile(`^[a-z0-9-]+(_[a-z0-9-]+)*$`)
	plainName   = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	notPrefix   = regexp.MustCompile(`[^a-z0-9-]`)
	notName     = regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	mark        = regexp.MustCompile(`^-H[A-Z2-7]{8}$`)
)

// alias is the name of a server's tool or prompt at its team's endpoint. It depends on those two names
// alone, so no deploy changes it, and no server can take a name under another's prefix.
func alias(server, name string) string {
	start := prefix(server) + separator
	room := maxAlias - len(start)
	if len(name) <= room && plainName.MatchString(name) && !marked(name) {
		return start + name
	}
	return start + abridge(name, notName.ReplaceAllString(name, "_"), room)
}

func prefix(server string) string {
	if len(server) <= maxPrefix && plainPrefix.MatchString(server) {
		return server
	}
	return abridge(server, notPrefix.ReplaceAllString(server, "-"), maxPrefix)
}

// abridge fits the safe spelling of a name into some room, and marks it with a hash of what it was.
func abridge(name, safe string, room int) string {
	sum := sha256.Sum256([]byte(name))
	return safe[:min(len(safe), room-markSize)] + "-H" + base32.StdEncoding.EncodeToString(sum[:5])
}

// marked reports whether part of an alias is abridged. If not, it is the name itself.
func marked(part string) bool {
	end := part[max(0, len(part)-markSize):]
	return strings.HasPrefix(end, "-H") && mark.MatchString(end)
}
