//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/githubtest"
)

func savedLogin(t *testing.T, data string) platform {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(data, "client.json"))
	check(t, err)
	return decode[platform](t, string(text))
}

// challenge is the status and the WWW-Authenticate header that a token gets. One that is let in gets 405.
func challenge(t *testing.T, address, token string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())
	return strings.TrimSpace(response.Status[:4] + response.Header.Get("WWW-Authenticate"))
}

func TestSigningInWithTheCompanysProvider(t *testing.T) {
	t.Parallel()
	issuer := startProvider(t)
	p := up(t, append(github.AppEnv(), "--oidc-issuer="+issuer, "--oidc-client-id=slipway", "SLIPWAY_OIDC_CLIENT_SECRET=the client's secret",
		"--oidc-audience=api://slipway", "--oidc-max-age=24s")...)
	hire := func(t *testing.T, subject, name string, groups ...string) person {
		return person{Subject: subject, Name: name, Groups: groups, issuer: issuer}.save(t)
	}
	p.run(t, "team", "add", "research")
	p.run(t, "team", "set", "default", "--group", "staff")
	contains(t, p.run(t, "team", "set", "default", "--admin-group", "cn=leads,ou=groups"), "staff, cn=leads,ou=groups (admins)")
	server := p.deploy(t, push(t, fixture(), githubtest.Options{Installed: true}).source)
	pasted := p.endpoint(t, server.Name)
	equal(t, pasted.token(), "")

	t.Run("a client signs in from a pasted URL, and a chosen name takes over nobody", func(t *testing.T) {
		p.connect(t, server.Name, "--with-token").call("remember", "text", "the operator's")
		who := hire(t, "1", "admin", "staff")
		first, err := who.paste(t, pasted.URL)
		check(t, err)
		equal(t, first.call("recall"), "nothing")
		first.call("remember", "text", "theirs")
		contains(t, p.run(t, "member", "ls"), "admin-", "sign-in")

		who.Name = "renamed"
		home, said := who.save(t).login(t, p.URL)
		contains(t, said, "as admin-", "(member) in the team default")
		equal(t, home.connect(t, server.Name, "--with-token").call("recall"), "theirs")
		contains(t, home.fail(t, "rm", server.Name), "takes an admin")

		_, err = hire(t, "2", "guest", "visitors").paste(t, pasted.URL)
		if err == nil {
			t.Error("someone in none of the team's groups was let in")
		}
		lacks(t, p.run(t, "member", "ls"), "guest")
	})

	t.Run("only an access token for the endpoint is accepted", func(t *testing.T) {
		who, team, other := hire(t, "3", "analyst", "staff"), p.URL+"/t/default/mcp", p.URL+"/t/research/mcp"
		good, id := who.tokens(t, pasted.URL, "mcp")
		equal(t, challenge(t, pasted.URL, good), "405")
		contains(t, challenge(t, team, good), "401 ", `error="invalid_token"`, `resource_metadata="`+p.URL+`/.well-known/oauth-protected-resource/t/default/mcp"`)
		contains(t, challenge(t, p.URL+"/api/v1/me", good), "401 ")
		contains(t, challenge(t, pasted.URL, id), "401 ")
		narrow, _ := who.tokens(t, pasted.URL, "other")
		contains(t, challenge(t, pasted.URL, narrow), "403 ", `error="insufficient_scope"`, `scope="mcp"`)
		fixed, _ := who.tokens(t, "api://slipway", "mcp")
		equal(t, challenge(t, team, fixed), "405")
		equal(t, challenge(t, other, fixed), "403")
		equal(t, challenge(t, p.URL+"/t/none/mcp", fixed), "403")
	})

	t.Run("login says why it cannot", func(t *testing.T) {
		_, said := hire(t, "4", "guest", "visitors").login(t, p.URL)
		contains(t, said, "none of your groups (visitors in the claim groups)")
		_, said = hire(t, "4", "guest", "staff").login(t, p.URL, "--team", "research")
		contains(t, said, "give --team one of: default")
	})

	t.Run("what the provider takes away is gone, with all that was made of it", func(t *testing.T) {
		who := hire(t, "5", "Lead@example.com", "staff", "cn=leads,ou=groups")
		lead, said := who.login(t, p.URL)
		contains(t, said, "as lead (admin)")
		contains(t, p.fail(t, "member", "set", "lead", "--role", "operator"), "their groups give their role")
		lead.run(t, "member", "add", "robot", "--role", "admin")
		own, grandchild := lead.withToken(t, "own"), lead.withToken(t, "child", "--member", "robot").withToken(t, "grandchild")
		equal(t, challenge(t, pasted.URL, grandchild.Token), "405")

		who.Groups = []string{"staff"}
		who.save(t)
		eventually(t, "the tokens made as an admin stop", func() bool { return challenge(t, pasted.URL, grandchild.Token) != "405" })
		contains(t, grandchild.fail(t, "ls"), "the admin who made this token")
		contains(t, lead.fail(t, "member", "add", "another"), "takes an admin")

		theirs, ended := own.connect(t, server.Name, "--with-token"), make(chan error)
		go func() {
			_, err := theirs.try("slow", "ms", time.Minute.Milliseconds())
			ended <- err
		}()
		own.awaitLog(t, server.Name, "slow call began")
		who.Disabled = true
		who.save(t)
		contains(t, fmt.Sprint(<-ended), "no longer vouches")
		contains(t, lead.fail(t, "ls"), "slipway login again")
		_, said = who.login(t, p.URL)
		contains(t, said, "the account is disabled")
	})
	lacks(t, p.log(), "eyJ", "the client's secret")
	// The one account that is disabled may be so between a refresh and the question that follows it.
	disabledMeanwhile := regexp.MustCompile(`.*will ask the identity provider again.*invalid_token.*`).FindString(p.log())
	lacks(t, strings.Replace(p.log(), disabledMeanwhile, "", 1), "will ask the identity provider again")
}
