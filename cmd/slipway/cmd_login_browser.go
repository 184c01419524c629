package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/client"
)

const (
	callbackPath   = "/callback"
	browserTimeout = 10 * time.Minute
)

// browserToken signs in at the platform's identity provider. It gives client.NotFound if there is none.
func (c *cli) browserToken(ctx context.Context, address string, o loginOptions) (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(o.port))))
	if err != nil {
		return "", fmt.Errorf("cannot wait for the browser: %w; choose another --callback-port", err)
	}
	defer listener.Close()
	api := client.New(address, "", c.team)
	request := client.SignInRequest{Redirect: "http://" + listener.Addr().String() + callbackPath, Verifier: oauth2.GenerateVerifier(), Team: o.team}
	start := client.SignInStart{Redirect: request.Redirect, State: rand.Text(), Challenge: oauth2.S256ChallengeFromVerifier(request.Verifier)}
	page, err := api.StartSignIn(ctx, start)
	if err != nil {
		return "", err
	}
	if !access.IsSafeURL(page.URL) {
		return "", errors.New("the platform's sign-in page is not an https URL; have its operator check --oidc-issuer")
	}
	c.notes.printf("Sign in with your browser. If it does not open, go to:\n%s\n", page.URL)
	openBrowser(page.URL)
	if request.Code, err = awaitCode(ctx, listener, start.State); err != nil {
		return "", err
	}
	reply, err := api.SignIn(ctx, request)
	if err != nil {
		return "", err
	}
	if len(reply.Teams) > 1 && o.team == "" {
		c.notes.printf("Your teams are %s. To use another, log in again with --team.\n", strings.Join(reply.Teams, ", "))
	}
	if !reply.Renewable {
		c.notes.printf("The provider gave no refresh token, so you will soon have to log in again. The operator can allow offline_access there.\n")
	}
	return reply.Token.Secret, nil
}

// awaitCode ignores requests without the state, which any page in the browser could send.
func awaitCode(ctx context.Context, listener net.Listener, state string) (string, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != callbackPath || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that slipway login is waiting for. Use the link that it printed.", http.StatusBadRequest)
			return
		}
		const done = "You can close this tab and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(done)))
		fmt.Fprint(w, done)
		_ = http.NewResponseController(w).Flush() // the server is about to close
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			reason := cmp.Or(answer.Get("error_description"), answer.Get("error"))
			return "", fmt.Errorf("the identity provider refused: %.300q; try again, or ask its administrator", reason)
		}
		return answer.Get("code"), nil
	case <-time.After(browserTimeout):
		return "", fmt.Errorf("the browser did not come back in %v; try again, and over SSH forward a --callback-port", browserTimeout)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// openBrowser may fail quietly, since the link has been printed.
func openBrowser(page string) {
	command := strings.Fields(os.Getenv("BROWSER"))
	switch {
	case len(command) > 0:
	case runtime.GOOS == "darwin":
		command = []string{"open"}
	case runtime.GOOS == "windows":
		command = []string{"rundll32", "url.dll,FileProtocolHandler"}
	default:
		command = []string{"xdg-open"}
	}
	cmd := exec.Command(command[0], append(command[1:], page)...)
	if cmd.Start() == nil {
		go cmd.Wait() //nolint:errcheck // a browser may outlive slipway
	}
}
