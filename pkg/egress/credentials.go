package egress

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Credential signs requests to a registry.
type Credential struct {
	URL           string
	Authorization string // the header's value
}

// Sign has the front pass on reads of these registries, each with its credential, which so never enters the sandbox.
// Of two for one URL, the later is used. What goes wrong is passed to report.
func (f *Front) Sign(credentials []Credential, transport http.RoundTripper, report func(format string, args ...any)) error {
	signers := map[endpoint]*signer{}
	for _, c := range credentials {
		at, err := endpointOf(c.URL)
		if err != nil {
			return err
		}
		u, _ := url.Parse(c.URL)
		s := signers[at]
		if s == nil {
			s = &signer{scheme: u.Scheme, host: u.Host, transport: transport, report: report}
			signers[at] = s
			if err := f.Handle(c.URL, s); err != nil {
				return err
			}
		}
		if u.Scheme == s.scheme {
			s.folders = append(s.folders, folder{strings.TrimSuffix(u.Path, "/") + "/", c.Authorization})
		}
	}
	return nil
}

// signer is a read-only reverse proxy to one origin. Nothing in a request can send it to another, and it follows no redirect.
type signer struct {
	scheme, host string
	folders      []folder
	transport    http.RoundTripper
	report       func(format string, args ...any)
}

type folder struct{ path, authorization string }

var (
	packageFile = regexp.MustCompile(`\.(tgz|whl|tar\.gz|zip)(\.metadata)?$`)
	// Under these, registries list tokens or hand them out.
	accountPath = regexp.MustCompile(`(?i)^(-/(npm|user|whoami|v1)|auth/[^-])`)
)

// authorization is that of the registry whose path holds the request's. A package's file may be anywhere on the
// origin, and then gets that of the registry that is nearest.
func (s *signer) authorization(file string) (best string) {
	// A server could read these as a way out of the folder.
	if path.Clean(file) != strings.TrimSuffix(file, "/") && file != "/" || strings.ContainsAny(file, `\;%`) {
		return ""
	}
	longest := 0
	for _, f := range s.folders {
		rest, inside := strings.CutPrefix(file, f.path)
		if inside && accountPath.MatchString(rest) {
			return ""
		}
		shared := 0
		for shared < min(len(file), len(f.path)) && file[shared] == f.path[shared] {
			shared++
		}
		if shared >= longest && (inside || packageFile.MatchString(file)) {
			best, longest = f.authorization, shared
		}
	}
	return best
}

func (s *signer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead || r.ContentLength != 0 || r.URL.Opaque != "" {
		http.Error(w, "a build may only read from this registry", http.StatusMethodNotAllowed)
		return
	}
	authorization := s.authorization(r.URL.Path)
	proxy := httputil.ReverseProxy{
		Transport: s.transport,
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = s.scheme, s.host
			p.Out.URL.User = nil
			p.Out.Host = ""
			p.Out.Header = http.Header{}
			// Other headers could change the method, the path or the host in a registry's eyes.
			for _, name := range []string{
				"Accept", "Accept-Encoding", "Authorization", "If-Modified-Since", "If-None-Match", "If-Range", "Range", "User-Agent",
			} {
				p.Out.Header[name] = p.In.Header[name]
			}
			if authorization != "" {
				p.Out.Header.Set("Authorization", authorization)
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Del("Set-Cookie") // a session is as good as the credential
			if reply.StatusCode == http.StatusUnauthorized && authorization != "" {
				s.report("the registry at %s refused its credential; replace it with slipway registry add", s.host)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil {
				s.report("cannot reach the registry at %s: %v", s.host, err)
			}
			w.WriteHeader(http.StatusFailedDependency) // installers retry a 502 for minutes
		},
	}
	proxy.ServeHTTP(w, r)
}
