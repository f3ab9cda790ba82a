// Package credentials gets access tokens in the ways that gce.conf can ask for.
package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/time/rate"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
)

const (
	// useDefault as token-url asks for Application Default Credentials.
	useDefault = "nil"
	scope      = "https://www.googleapis.com/auth/compute"

	fetchTimeout = 10 * time.Second
	// A token-url is asked at most this often, after a first few.
	exchangeInterval = 20 * time.Second
	exchangeBurst    = 3
)

// Source gives the tokens that the file asks for, each until it expires. They
// are fetched over base for as long as ctx lasts.
func Source(ctx context.Context, file config.File, metadata config.Metadata, base http.RoundTripper) (oauth2.TokenSource, error) {
	vm := advised(fromMetadata(ctx, metadata),
		"give the VM a service account, or set token-url = nil in the cloud config and GOOGLE_APPLICATION_CREDENTIALS")
	switch file.TokenURL {
	case "":
		return vm, nil
	case useDefault:
		const remedy = "point GOOGLE_APPLICATION_CREDENTIALS at a valid credentials file"
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: base, Timeout: fetchTimeout})
		source, err := google.DefaultTokenSource(ctx, scope)
		if err != nil {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("%w: %w", api.ErrNoCredentials, err), remedy)
		}
		return advised(source.Token, remedy), nil
	default:
		client := &http.Client{Transport: &oauth2.Transport{Source: vm, Base: base}, Timeout: fetchTimeout}
		return advised(fromURL(ctx, client, file), "check token-url and token-body in the cloud config"), nil
	}
}

// fetcher gets a new token.
type fetcher func() (*oauth2.Token, error)

// Token implements [oauth2.TokenSource].
func (f fetcher) Token() (*oauth2.Token, error) { return f() }

func advised(fetch fetcher, remedy string) oauth2.TokenSource {
	return oauth2.ReuseTokenSource(nil, fetcher(func() (*oauth2.Token, error) {
		token, err := fetch()
		if err == nil && token.AccessToken == "" {
			err = errors.New("the answer holds none")
		}
		if err != nil {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("%w: %w", api.ErrNoCredentials, err), remedy)
		}
		return token, nil
	}))
}

// fromMetadata does without the library's source, which is tied to the
// process-wide metadata client.
func fromMetadata(ctx context.Context, metadata config.Metadata) fetcher {
	return func() (*oauth2.Token, error) {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		answer, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
		if err != nil {
			return nil, fmt.Errorf("ask the metadata server: %w", err)
		}
		var token oauth2.Token
		if err := json.Unmarshal([]byte(answer), &token); err != nil {
			return nil, fmt.Errorf("read the metadata server's answer: %w", err)
		}
		token.Expiry = time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
		return &token, nil
	}
}

func fromURL(ctx context.Context, client *http.Client, file config.File) fetcher {
	limit := rate.NewLimiter(rate.Every(exchangeInterval), exchangeBurst)
	last := errors.New("its tokens expire too soon")
	// The reusing source around it calls this one at a time.
	return func() (*oauth2.Token, error) {
		if !limit.Allow() {
			return nil, fmt.Errorf("token-url is asked once in %s: %w", exchangeInterval, last)
		}
		token, err := exchange(ctx, client, file)
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // The URL can hold a secret.
		}
		if err != nil {
			last = err
			return nil, fmt.Errorf("ask token-url: %w", err)
		}
		return token, nil
	}
}

func exchange(ctx context.Context, client *http.Client, file config.File) (*oauth2.Token, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, file.TokenURL, strings.NewReader(file.TokenBody))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var answer struct {
		AccessToken string    `json:"accessToken"`
		ExpireTime  time.Time `json:"expireTime"`
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	return &oauth2.Token{AccessToken: answer.AccessToken, Expiry: answer.ExpireTime}, nil
}
