package deployment

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// QueryVariable holds the query of a remote server's URL, where keys are often put. Its other variables are headers.
const QueryVariable = "URL_QUERY"

var (
	gitHost = regexp.MustCompile(`^(gitlab\.com|bitbucket\.org|codeberg\.org|dev\.azure\.com)$`)
	// These belong to one connection, or to the protocol that slipway speaks over it.
	ownHeader = regexp.MustCompile(`(?i)^(Connection|Keep-Alive|Proxy-.*|TE|Trailer|Transfer-Encoding|Upgrade|` +
		`Host|Expect|Content-(Length|Type|Encoding)|Accept(-Encoding)?|Last-Event-ID|Mcp-(Session-Id|Protocol-Version|Method|Name|Param-.*))$`)
)

// parseRemote keeps a URL's credentials, for TakeCredentials.
func parseRemote(u *url.URL, host string) (Source, error) {
	code := strings.HasSuffix(u.Path, ".git") || gitHost.MatchString(host) && !strings.HasPrefix(u.Path, "/api/")
	if u.Scheme != "http" && u.Scheme != "https" || code {
		return Source{}, fmt.Errorf("%s://%s is not supported: code comes from GitHub (on Enterprise, write owner/repo), and a remote server has an http or https URL", u.Scheme, host)
	}
	if archiveSuffix.MatchString(u.Path) {
		return Source{}, errors.New("the URL of an archive is not supported; download it, and deploy the file")
	}
	u.Host, u.Fragment = strings.ToLower(u.Host), ""
	return Source{Kind: Remote, URL: u.String()}, nil
}

func (s Source) validateRemote() error {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Fragment != "" {
		return errors.New("a remote server's URL must look like https://HOST/PATH")
	}
	return nil
}

// ParseHeader reads "Name: value". Its error does not quote the text, which is a secret.
func ParseHeader(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, ":")
	name = strings.TrimSpace(name)
	if !found || !variablePattern.MatchString(name) {
		return "", "", errors.New("--header takes 'Name: value', with a name of letters, digits, '-' and '_'")
	}
	return name, strings.TrimSpace(value), nil
}

// TakeCredentials returns a source that may be shown and stored, and the variables that hold the rest of its URL.
func (s Source) TakeCredentials() (Source, map[string]string) {
	variables := map[string]string{}
	u, err := url.Parse(s.URL)
	if err != nil {
		s.URL = ""
		return s, variables
	}
	if u.User != nil {
		password, _ := u.User.Password()
		variables["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
	}
	if u.RawQuery != "" {
		variables[QueryVariable] = strings.ReplaceAll(u.RawQuery, " ", "%20")
	}
	u.User, u.RawQuery, u.ForceQuery = nil, "", false
	s.URL = u.String()
	return s, variables
}

// Endpoint divides a remote server's opened variables into its whole URL, which is then a secret, and its headers.
func (r Release) Endpoint(variables map[string]string) (address string, headers map[string]string) {
	address, headers = r.URL, maps.Clone(variables)
	if query := headers[QueryVariable]; query != "" {
		address += "?" + query
	}
	delete(headers, QueryVariable)
	return address, headers
}

// Variable is the name under which a variable is stored. Headers that differ only in case are one.
func (s Source) Variable(name string) string {
	if s.Kind != Remote || name == QueryVariable {
		return name
	}
	return textproto.CanonicalMIMEHeaderKey(name)
}

// ValidateVariables checks, beyond ValidateEnv, that variables suit the source. Its errors never hold a value.
func (s Source) ValidateVariables(env map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch value := env[name]; {
		case s.Kind != Remote && strings.Contains(name, "-"):
			return fmt.Errorf("%.24q is not a valid name for a variable; only a remote server's headers may have a '-'", name)
		case s.Kind != Remote:
		case ownHeader.MatchString(name):
			return fmt.Errorf("the header %s cannot be set, since slipway sets it for each connection; leave it out", name)
		case strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("the value of the header %s has a line break or another control character; give it as one line", name)
		case name == QueryVariable && strings.ContainsAny(value, " #"):
			return fmt.Errorf("%s has a space or a #; write them as %%20 and %%23", name)
		}
	}
	return nil
}

// site is the telling part of a URL's host: linear, of mcp.linear.app.
func site(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return u.Hostname()
	}
	for label := range strings.SplitSeq(u.Hostname(), ".") {
		if !slices.Contains([]string{"www", "mcp", "api", "server"}, label) {
			return label
		}
	}
	return ""
}
