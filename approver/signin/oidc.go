package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/reins/reins/approver/webreply"
	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/config"
	"github.com/reins/reins/services/idtoken"
	"github.com/reins/reins/services/person"
	"github.com/reins/reins/services/rpc"
)

// pending is a sign-in that is away at the provider. Only the browser's tab keeps it, so a stranger
// can fill nothing here, and no other tab, site or port can finish it.
type pending string

func (p pending) state() string    { return person.Derive(string(p), "state") }
func (p pending) verifier() string { return person.Derive(string(p), "pkce") }
func (p pending) proof() string    { return person.Derive(string(p), "proof") }

func (s *Service) listWays(w http.ResponseWriter, _ *http.Request) error {
	var ways struct {
		Provider string `json:"provider,omitempty"`
		// Page is where the provider sends people back to.
		Page string `json:"page,omitempty"`
	}
	if settings := s.settings().OIDC; settings != nil {
		issuer, _ := url.Parse(settings.Issuer)
		ways.Provider, ways.Page = issuer.Hostname(), s.URL()+"/signin"
	}
	return webreply.OK(w, ways)
}

func (s *Service) client(ctx context.Context, settings *config.OIDC) (*oauth2.Config, error) {
	provider, err := s.provider.Discover(ctx, settings)
	if err != nil {
		return nil, err
	}
	client := &oauth2.Config{ClientID: settings.ClientID, Endpoint: provider.Endpoint(), RedirectURL: s.URL() + "/signin", Scopes: settings.Scopes}
	var offered struct {
		Scopes  []string `json:"scopes_supported"`
		Methods []string `json:"token_endpoint_auth_methods_supported"`
	}
	_ = provider.Claims(&offered)
	if client.Scopes == nil {
		client.Scopes = []string{"email", "profile"}
		// Some providers name groups only for this scope, and others refuse it.
		if slices.Contains(offered.Scopes, "groups") {
			client.Scopes = append(client.Scopes, "groups")
		}
	}
	if !slices.Contains(client.Scopes, oidc.ScopeOpenID) {
		client.Scopes = append([]string{oidc.ScopeOpenID}, client.Scopes...)
	}
	// Left to guess, oauth2 tries both styles and reports only the second one's error.
	client.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if settings.ClientSecret == (config.Secret{}) || len(offered.Methods) > 0 && !slices.Contains(offered.Methods, "client_secret_basic") {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	if client.ClientSecret, err = settings.ClientSecret.Read(); err != nil {
		s.config.Log.Error("could not read the OIDC client's secret", "error", err)
		return nil, rpc.Unavailable("approver.oidc.clientSecret can't be read: see the approver's log")
	}
	return client, nil
}

func (s *Service) startOIDC(w http.ResponseWriter, r *http.Request) error {
	client, err := s.client(r.Context(), s.settings().OIDC)
	if err != nil {
		return err
	}
	flow := pending(rand.Text())
	return webreply.OK(w, struct {
		URL     string  `json:"url"`
		Pending pending `json:"pending"`
	}{client.AuthCodeURL(flow.state(), oauth2.S256ChallengeOption(flow.verifier()), oidc.Nonce(person.Nonce(publicKeyOf(flow.proof())))), flow})
}

// finishOIDC gets the provider's answer from the page that it was sent to.
func (s *Service) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	flow, settings := pending(r.PostFormValue("pending")), s.settings().OIDC
	client, err := s.client(r.Context(), settings)
	switch issuer := r.PostFormValue("iss"); {
	case err != nil:
		return err
	case flow == "" || r.PostFormValue("state") != flow.state():
		return rpc.Denied("this answer is not for a sign-in that this tab began: sign in again")
	case issuer != "" && issuer != settings.Issuer:
		return rpc.Denied("this answer is from another provider, %.100q", issuer)
	case r.PostFormValue("error") != "":
		return providerRefused(r.PostFormValue("error"), r.PostFormValue("error_description"))
	}
	tokens, err := client.Exchange(idtoken.WithClient(r.Context()), r.PostFormValue("code"), oauth2.VerifierOption(flow.verifier()))
	if refusal, answered := errors.AsType[*oauth2.RetrieveError](err); answered && refusal.Response.StatusCode < http.StatusInternalServerError {
		return providerRefused(cmp.Or(refusal.ErrorCode, refusal.Response.Status), refusal.ErrorDescription)
	} else if err != nil {
		s.config.Log.Warn("the OIDC provider gave no token", "error", err)
		return rpc.Unavailable("the provider gave no token: try again, or see the approver's log")
	}
	token, _ := tokens.Extra("id_token").(string)
	who, err := s.provider.Verify(r.Context(), settings, token, publicKeyOf(flow.proof()))
	if err != nil {
		return err
	}
	certified, err := s.certify(r.Context(), flow.proof(), &pb.SignInRequest{Proof: &pb.SignInRequest_IdToken{IdToken: token}})
	if err != nil {
		return err
	}
	return s.begin(w, r, flow.proof(), who, certified)
}

func providerRefused(code, description string) error {
	if description != "" {
		code += ": " + description
	}
	return rpc.Denied("the provider refused the sign-in, saying %.300q", code)
}
