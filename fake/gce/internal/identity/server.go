package identity

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// The paths that a [Server] answers.
const (
	MetadataPrefix = "/computeMetadata/v1/"
	// TokenURLPath is what token-url in gce.conf can point at.
	TokenURLPath = "/token"
	// ExchangePath is the Security Token Service, for external account credentials.
	ExchangePath = "/v1/token"
)

const (
	metadataCall = "metadata.get"
	tokenKey     = "instance/service-accounts/default/token"
	// tokenLife is when clients are told to fetch a token again. It stays valid.
	tokenLife = time.Hour
)

// Server serves the metadata of the controller's VM, and the token URLs.
type Server struct {
	calls    *sim.Calls
	accounts *Accounts
	values   map[string]string
}

// NewServer declares the metadata server's method to calls. Values holds the
// metadata by key, such as "project/project-id".
func NewServer(calls *sim.Calls, accounts *Accounts, values map[string]string) *Server {
	calls.Declare(sim.Method{Name: metadataCall})
	return &Server{calls: calls, accounts: accounts, values: values}
}

// Metadata serves the paths under [MetadataPrefix]. Like the real server it
// needs no credentials, only a header that a browser or a proxy would not send.
func (s *Server) Metadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Metadata-Flavor", "Google")
	if r.Header.Get("Metadata-Flavor") != "Google" || r.Header.Get("X-Forwarded-For") != "" {
		http.Error(w, "A request needs the header Metadata-Flavor: Google, and no X-Forwarded-For.", http.StatusForbidden)
		return
	}
	if _, err := sim.Serve(r.Context(), s.calls, metadataCall, func() (struct{}, error) { return struct{}{}, nil }); err != nil {
		http.Error(w, err.Error(), faultStatus(err))
		return
	}
	key := strings.TrimPrefix(r.URL.Path, MetadataPrefix)
	if key == tokenKey {
		s.writeToken(w, Controller)
	} else if value, found := s.values[key]; found {
		w.Header().Set("Content-Type", "application/text")
		_, _ = io.WriteString(w, value)
	} else {
		http.Error(w, "The metadata key "+strconv.Quote(key)+" is not defined or not simulated.", http.StatusNotFound)
	}
}

// faultStatus is 503, unless the fault's code is itself a status of an error.
func faultStatus(err error) int {
	if injected, ok := errors.AsType[*sim.InjectedError](err); ok {
		if status, _ := strconv.Atoi(injected.Code); status >= http.StatusBadRequest && http.StatusText(status) != "" {
			return status
		}
	}
	return http.StatusServiceUnavailable
}

// TokenURL serves [TokenURLPath]. It gives callers their own token back.
func (s *Server) TokenURL(w http.ResponseWriter, r *http.Request) {
	caller, known := s.accounts.Authenticate(r)
	if !known {
		http.Error(w, "A request needs an access token of this simulated cloud.", http.StatusUnauthorized)
		return
	}
	// Clients compare the expiry with the wall clock, not the cluster's.
	writeJSON(w, struct {
		AccessToken string    `json:"accessToken"`
		ExpireTime  time.Time `json:"expireTime"`
	}{s.accounts.Token(caller), time.Now().Add(tokenLife).Truncate(time.Second)})
}

// Exchange serves [ExchangePath]. The subject token must be one of this run.
func (s *Server) Exchange(w http.ResponseWriter, r *http.Request) {
	caller, known := s.accounts.holder(r.PostFormValue("subject_token"))
	if !known {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	s.writeToken(w, caller)
}

func (s *Server) writeToken(w http.ResponseWriter, caller Caller) {
	writeJSON(w, struct {
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
		TokenType   string `json:"token_type"`
	}{s.accounts.Token(caller), int(tokenLife.Seconds()), "Bearer"})
}

// DefaultCredentials gives a file for GOOGLE_APPLICATION_CREDENTIALS that leads
// to the server at url. It describes an external account, the one kind whose
// token URL every Google library obeys and that needs no RSA key.
func DefaultCredentials(url string) ([]byte, error) {
	type source struct {
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
		Format  map[string]string `json:"format"`
	}
	return json.MarshalIndent(struct {
		Type             string `json:"type"`
		Audience         string `json:"audience"`
		SubjectTokenType string `json:"subject_token_type"`
		TokenURL         string `json:"token_url"`
		Source           source `json:"credential_source"`
	}{
		Type:             "external_account",
		Audience:         "isobar",
		SubjectTokenType: "urn:ietf:params:oauth:token-type:access_token",
		TokenURL:         url + ExchangePath,
		Source: source{
			URL:     url + MetadataPrefix + tokenKey,
			Headers: map[string]string{"Metadata-Flavor": "Google"},
			Format:  map[string]string{"type": "json", "subject_token_field_name": "access_token"},
		},
	}, "", "  ")
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	// An error here means that the client has gone.
	_ = json.NewEncoder(w).Encode(body)
}
