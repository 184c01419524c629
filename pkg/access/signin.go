package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/slipway-mcp/slipway/pkg/store"
)

func ofSignIns() purpose { return purpose{"sign-ins", "control service", "sign-ins"} }

// SignIn is slipway as the provider's client. Only control has one: its key opens refresh tokens, and never enters NATS.
type SignIn struct {
	*Provider
	store *store.Store
	key   key
}

// LoadSignIn reads the key from a file, making one on the first start. With no provider it returns nil.
func LoadSignIn(ctx context.Context, s *store.Store, p *Provider, keyFile string) (*SignIn, error) {
	if p == nil {
		return nil, nil
	}
	k, err := ofSignIns().load(ctx, s, keyFile)
	if err != nil {
		return nil, err
	}
	return &SignIn{p, s, k}, nil
}

func (s *SignIn) config(found *discovery, redirect string) *oauth2.Config {
	scopes := []string{oidc.ScopeOpenID}
	for _, scope := range []string{"profile", "email", "groups", oidc.ScopeOfflineAccess} {
		if slices.Contains(found.scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	endpoint := found.Endpoint()
	if s.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: endpoint, RedirectURL: redirect, Scopes: scopes}
}

// URL is where a browser begins. The PKCE challenge is the nonce too, so nothing need be kept until Finish.
func (s *SignIn) URL(ctx context.Context, redirect, state, challenge string) (string, error) {
	found, err := s.discover(ctx)
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{
		oidc.Nonce(challenge),
		oauth2.SetAuthURLParam("code_challenge", challenge),
		oauth2.SetAuthURLParam("code_challenge_method", "S256"),
	}
	if s.Prompt != "" {
		options = append(options, oauth2.SetAuthURLParam("prompt", s.Prompt))
	}
	return s.config(found, redirect).AuthCodeURL(state, options...), nil
}

// Finish trades the code that the browser brought back for who signed in, and the record to keep of them.
func (s *SignIn) Finish(ctx context.Context, redirect, code, verifier string) (Profile, store.Person, error) {
	ctx = oidc.ClientContext(ctx, s.client)
	found, err := s.discover(ctx)
	if err != nil {
		return Profile{}, store.Person{}, err
	}
	token, err := s.config(found, redirect).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return Profile{}, store.Person{}, s.refusal(err)
	}
	profile, nonce, err := s.describe(ctx, found, token)
	if err == nil && nonce != oauth2.S256ChallengeFromVerifier(verifier) {
		err = Refusal("the provider's answer is not for this sign-in; start again")
	}
	person := store.Person{Issuer: s.Issuer, Groups: profile.Groups, Asked: time.Now(), Until: time.Now().Add(s.MaxAge)}
	if err == nil && token.RefreshToken != "" {
		person.Refresh, err = ofSignIns().seal(ctx, s.store, token.RefreshToken)
	}
	return profile, person, err
}

// Recheck asks the provider about a person again. The record that it returns is to be kept even with
// an error, as the refresh token may have been replaced.
func (s *SignIn) Recheck(ctx context.Context, id string, person store.Person) (store.Person, error) {
	if person.Issuer != s.Issuer { // its token is not for this provider's eyes
		return store.Person{}, nil
	}
	ctx = oidc.ClientContext(ctx, s.client)
	found, err := s.discover(ctx)
	if err != nil {
		return person, err
	}
	refresh, err := s.key.open(person.Refresh)
	if err != nil {
		return person, err
	}
	token, err := s.config(found, "").TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token()
	if err != nil {
		err = s.refusal(err)
		if errors.Is(err, errGrant) {
			return store.Person{}, nil
		}
		return person, err
	}
	sealed, err := ofSignIns().seal(ctx, s.store, token.RefreshToken)
	if err != nil {
		return person, err
	}
	person.Refresh = sealed
	profile, _, err := s.describe(ctx, found, token)
	if err == nil && profile.Person != id {
		err = errors.New("the provider answered about someone else")
	}
	if err == nil {
		person.Groups, person.Until = profile.Groups, person.Asked.Add(s.MaxAge)
	}
	return person, err
}

const errGrant Refusal = "the identity provider refused the sign-in; start again"

// refusal tells the provider's word on a person from its trouble, or its quarrel with slipway's settings.
func (s *SignIn) refusal(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && (answer.ErrorCode == "invalid_grant" || answer.ErrorCode == "access_denied") {
		return errGrant
	}
	return s.unreachable(err)
}

// describe reads the ID token, and asks the userinfo endpoint if there is none or it has no groups.
func (s *SignIn) describe(ctx context.Context, found *discovery, token *oauth2.Token) (_ Profile, nonce string, _ error) {
	all := claims{}
	if raw, _ := token.Extra("id_token").(string); raw != "" {
		id, said, err := s.verify(ctx, raw)
		if err != nil {
			return Profile{}, "", err
		}
		if !slices.Contains(id.Audience, s.ClientID) {
			return Profile{}, "", Refusal(fmt.Sprintf("the ID token is not for the client %s; have the operator check --oidc-client-id", s.ClientID))
		}
		all, nonce = said, id.Nonce
	}
	if all.find(s.GroupsClaim) == nil && found.UserInfoEndpoint() != "" {
		var more claims
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err == nil {
			err = info.Claims(&more)
		}
		if err == nil && all["sub"] != nil && all.text("sub") != info.Subject {
			err = errors.New("its userinfo is about someone else")
		}
		if err != nil {
			return Profile{}, "", s.unreachable(err)
		}
		maps.Copy(all, more)
	}
	return s.profile(all.text("sub"), all), nonce, nil
}
