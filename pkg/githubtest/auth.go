package githubtest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// A Grant is what an installation token allows.
type Grant struct {
	Repositories []int64
	Permissions  map[string]string
	Expires      time.Time
}

// Grants lists the installation tokens that were issued and not revoked.
func (s *Server) Grants() []Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.grants))
}

// RevokeTokens ends every installation token, as reinstalling the App does.
func (s *Server) RevokeTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.grants)
}

// appPermissions are all that the App may ask for.
func appPermissions() map[string]string {
	return map[string]string{"metadata": "read", "contents": "read", "checks": "read", "statuses": "write"}
}

func credential(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

// asApp lets through only a JWT that the App signed, for at most ten minutes.
func (s *Server) asApp(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		key := func(*jwt.Token) (any, error) { return &s.key.PublicKey, nil }
		_, err := jwt.ParseWithClaims(credential(r), &claims, key, jwt.WithValidMethods([]string{"RS256"}))
		switch {
		case err != nil || claims.IssuedAt == nil || claims.Issuer != fmt.Sprint(s.AppID):
			refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
		case claims.ExpiresAt == nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute:
			refuse(w, http.StatusUnauthorized, "'Expiration time' claim ('exp') is too far in the future")
		default:
			next(w, r)
		}
	}
}

// asReader lets through whoever may read the repository with the permission.
// To anyone else a private repository does not exist.
func (s *Server) asReader(permission string, next repoHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := credential(r)
		s.mu.Lock()
		grant := s.grants[token]
		s.mu.Unlock()
		if token != "" && token != s.Token && time.Now().After(grant.Expires) {
			refuse(w, http.StatusUnauthorized, "Bad credentials")
			return
		}
		s.withRepo(func(w http.ResponseWriter, r *http.Request, repo snapshot) {
			switch {
			case !repo.Private, token == s.Token && !repo.Foreign:
				next(w, r, repo)
			case !repo.Installed || !slices.Contains(grant.Repositories, repo.ID):
				refuse(w, http.StatusNotFound, "Not Found")
			case grant.Permissions[permission] == "":
				refuse(w, http.StatusForbidden, "Resource not accessible by integration")
			default:
				next(w, r, repo)
			}
		})(w, r)
	}
}

func (s *Server) getInstallation(w http.ResponseWriter, _ *http.Request, repo snapshot) {
	if !repo.Installed {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, http.StatusOK, object{
		"id": repo.installation, "app_id": s.AppID, "account": object{"login": repo.owner},
		"repository_selection": "selected", "permissions": appPermissions(),
	})
}

// createToken issues a token for the repositories and permissions asked for, or else for all.
func (s *Server) createToken(w http.ResponseWriter, r *http.Request) {
	var ask struct {
		Repositories []string          `json:"repositories"`
		IDs          []int64           `json:"repository_ids"`
		Permissions  map[string]string `json:"permissions"`
	}
	if err := json.NewDecoder(r.Body).Decode(&ask); err != nil && !errors.Is(err, io.EOF) {
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
		return
	}
	grant := Grant{Permissions: appPermissions(), Expires: time.Now().Add(time.Hour)}
	if len(ask.Permissions) > 0 {
		for name, level := range ask.Permissions {
			if has := grant.Permissions[name]; has != level && has != "write" {
				refuse(w, http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
				return
			}
		}
		grant.Permissions = ask.Permissions
		grant.Permissions["metadata"] = "read"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	installed, asked := false, len(ask.Repositories)+len(ask.IDs)
	for _, repo := range s.repos {
		if !repo.options.Installed || fmt.Sprint(repo.installation) != r.PathValue("installation") {
			continue
		}
		installed = true
		named := slices.ContainsFunc(ask.Repositories, func(name string) bool { return strings.EqualFold(name, repo.name) })
		if asked == 0 || named || slices.Contains(ask.IDs, repo.ID) {
			grant.Repositories = append(grant.Repositories, repo.ID)
		}
	}
	switch {
	case !installed:
		refuse(w, http.StatusNotFound, "Not Found")
	case len(grant.Repositories) < asked:
		refuse(w, http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	default:
		token := "ghs_" + rand.Text()
		s.grants[token] = grant
		reply(w, http.StatusCreated, object{
			"token": token, "expires_at": timestamp(grant.Expires), "permissions": grant.Permissions, "repository_selection": "selected",
		})
	}
}
