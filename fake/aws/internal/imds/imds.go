// Package imds simulates the metadata service of one instance that requires
// session tokens (IMDSv2).
package imds

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
)

// Prefix begins every path of the service.
const Prefix = "/latest/"

const (
	ttlHeader   = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	tokenHeader = "X-Aws-Ec2-Metadata-Token"
	maxTTL      = 21600
	rolePath    = "meta-data/iam/security-credentials/"
)

// Identity is the instance's identity document.
type Identity struct {
	AccountID    string `json:"accountId"`
	Region       string `json:"region"`
	Zone         string `json:"availabilityZone"`
	InstanceID   string `json:"instanceId"`
	InstanceType string `json:"instanceType"`
	PrivateIP    string `json:"privateIp"`
}

// Role is the role of an instance profile.
type Role struct {
	Name        string
	Credentials aws.Credentials
}

// Server is an http.Handler for the paths under [Prefix].
type Server struct {
	account  *account.Account
	identity Identity
	hostname string
	role     *Role

	mu     sync.Mutex
	tokens map[string]time.Time
}

// New returns the service of an instance. Without a role it has no credentials to give.
func New(acct *account.Account, identity Identity, hostname string, role *Role) *Server {
	return &Server{account: acct, identity: identity, hostname: hostname, role: role, tokens: map[string]time.Time{}}
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, Prefix)
	switch {
	case path == "api/token" && r.Method == http.MethodPut:
		s.issueToken(w, r)
	case r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed)
	case !s.accepts(r.Header.Get(tokenHeader)):
		refuse(w, http.StatusUnauthorized)
	default:
		s.get(w, path)
	}
}

func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Forwarded-For") != "" {
		refuse(w, http.StatusForbidden)
		return
	}
	ttl, err := strconv.Atoi(r.Header.Get(ttlHeader))
	if err != nil || ttl < 1 || ttl > maxTTL {
		refuse(w, http.StatusBadRequest)
		return
	}
	token, now := rand.Text(), s.account.Now()
	s.mu.Lock()
	maps.DeleteFunc(s.tokens, func(_ string, expiry time.Time) bool { return expiry.Before(now) })
	s.tokens[token] = now.Add(time.Duration(ttl) * time.Second)
	s.mu.Unlock()
	w.Header().Set(ttlHeader, strconv.Itoa(ttl))
	fmt.Fprint(w, token)
}

func (s *Server) accepts(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.account.Now().Before(s.tokens[token])
}

func (s *Server) get(w http.ResponseWriter, path string) {
	text, found := map[string]string{
		"meta-data/instance-id":                 s.identity.InstanceID,
		"meta-data/instance-type":               s.identity.InstanceType,
		"meta-data/local-ipv4":                  s.identity.PrivateIP,
		"meta-data/local-hostname":              s.hostname,
		"meta-data/placement/availability-zone": s.identity.Zone,
		"meta-data/placement/region":            s.identity.Region,
	}[path]
	switch {
	case found:
		fmt.Fprint(w, text)
	case path == "dynamic/instance-identity/document":
		_ = json.NewEncoder(w).Encode(s.identity) // It fails only when the client has gone.
	case s.role != nil && path == rolePath:
		fmt.Fprint(w, s.role.Name)
	case s.role != nil && path == rolePath+s.role.Name:
		keys := s.role.Credentials
		_ = json.NewEncoder(w).Encode(struct {
			Code, SecretAccessKey, Token string
			AccessKeyID                  string `json:"AccessKeyId"`
			Expiration                   time.Time
		}{"Success", keys.SecretAccessKey, keys.SessionToken, keys.AccessKeyID, time.Now().Add(6 * time.Hour).UTC()})
	default:
		refuse(w, http.StatusNotFound)
	}
}

func refuse(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }
