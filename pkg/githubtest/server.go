// Package githubtest is a stand-in for the parts of GitHub's REST API that
// slipway calls, on loopback, for tests and benchmarks. It serves real Git
// repositories through the git program, and checks credentials as GitHub does.
package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// apiPrefix is where GitHub Enterprise Server keeps its API.
const apiPrefix = "/api/v3"

// A Server is a GitHub with one App and one user. It is safe for concurrent use.
type Server struct {
	URL        string // of the API, for SLIPWAY_GITHUB_API_URL
	AppID      int64
	AppKey     []byte // the App's private key, as PEM
	AppKeyFile string // holds AppKey
	Token      string // the user's personal token
	// WebhookSecret signs deliveries.
	WebhookSecret string

	dir           string
	key           *rsa.PrivateKey
	api, codeload *httptest.Server

	mu       sync.Mutex
	repos    []*Repo
	names    map[string]*Repo // in lower case; former names too
	owners   []string         // an installation's id is its owner's place here, from 1
	grants   map[string]Grant // by installation token
	links    map[string]link  // by download token
	requests []Request
	faults   []*Fault
	limit    rateLimit
	manifest Manifest
	code     string // that converts the manifest, once
}

// A Request is one that the server received.
type Request struct {
	Method        string
	Path          string // without /api/v3
	Authorization string
	Download      bool // it went to the origin of tarballs, and not to the API
}

// appKey is made once, since finding its primes takes longer than most tests do.
var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// New starts a server. Close it when done.
func New() (*Server, error) {
	key, err := appKey()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "githubtest-")
	if err != nil {
		return nil, err
	}
	s := &Server{
		AppID:         4242,
		AppKey:        pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		AppKeyFile:    filepath.Join(dir, "app.pem"),
		Token:         "ghp_" + rand.Text(),
		WebhookSecret: rand.Text(),
		dir:           dir,
		key:           key,
		names:         map[string]*Repo{},
		grants:        map[string]Grant{},
		links:         map[string]link{},
	}
	if err := os.WriteFile(s.AppKeyFile, s.AppKey, 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.codeload = httptest.NewServer(s.intercept(true, http.HandlerFunc(s.download)))
	site := http.NewServeMux()
	site.Handle(apiPrefix+"/", http.StripPrefix(apiPrefix, s.intercept(false, s.routes())))
	site.HandleFunc("POST /settings/apps/new", s.newApp)
	site.HandleFunc("POST /organizations/{organization}/settings/apps/new", s.newApp)
	s.serveClones(site)
	s.api = httptest.NewServer(site)
	s.URL = s.api.URL + apiPrefix
	return s, nil
}

// Close stops the server and deletes the repositories that it made.
func (s *Server) Close() {
	for _, server := range []*httptest.Server{s.api, s.codeload} {
		server.CloseClientConnections() // ends stalled requests
		server.Close()
	}
	_ = os.RemoveAll(s.dir)
}

// AppEnv is the environment with which slipway uses this server as the App.
func (s *Server) AppEnv() []string {
	return []string{
		"SLIPWAY_GITHUB_API_URL=" + s.URL,
		fmt.Sprint("SLIPWAY_GITHUB_APP_ID=", s.AppID),
		"SLIPWAY_GITHUB_APP_KEY_FILE=" + s.AppKeyFile,
		"SLIPWAY_GITHUB_WEBHOOK_SECRET=" + s.WebhookSecret,
	}
}

// Requests lists all requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count is the number of API requests so far whose path contains part.
func (s *Server) Count(part string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Download || !strings.Contains(r.Path, part) }))
}

// intercept records each request, and gives it to the first fault that applies.
func (s *Server) intercept(download bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{Method: r.Method, Path: r.URL.Path, Authorization: r.Header.Get("Authorization"), Download: download}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		fault := s.takeFault(request)
		if fault == nil && !download {
			fault = s.limit.spend(w.Header())
		}
		s.mu.Unlock()
		if fault != nil {
			fault.serve(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": message, "documentation_url": "https://docs.github.com/rest", "status": fmt.Sprint(status)})
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
