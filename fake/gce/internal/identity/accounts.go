// Package identity says who calls a simulated Google Cloud and what they may do,
// and serves what hands out their tokens: the metadata server and token URLs.
package identity

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Caller is an account.
type Caller int

// The accounts.
const (
	// Controller is the VMs' service account, whose permissions can be limited.
	Controller Caller = iota
	// Owner may do everything.
	Owner
)

// Denial is a call that lacked a permission.
type Denial struct {
	// Call is the method, such as "firewalls.insert".
	Call string
	// Permission is the missing one, such as "compute.firewalls.create".
	Permission string
}

// Accounts holds the tokens of one run, and the controller's permissions.
type Accounts struct {
	tokens [2]string

	mu sync.Mutex
	// granted is nil if the controller may do everything.
	granted sets.Set[string]
	denials []Denial
}

// NewAccounts makes new tokens. At first the controller may do everything.
func NewAccounts() *Accounts {
	return &Accounts{tokens: [2]string{"isobar." + rand.Text(), "isobar." + rand.Text()}}
}

// Token gives an account's access token.
func (a *Accounts) Token(caller Caller) string { return a.tokens[caller] }

// Grant replaces the controller's permissions.
func (a *Accounts) Grant(permissions []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.granted = sets.New(permissions...)
}

// Authenticate gives the account whose bearer token a request carries.
func (a *Accounts) Authenticate(r *http.Request) (Caller, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	caller, known := a.holder(token)
	return caller, known && strings.EqualFold(scheme, "Bearer")
}

func (a *Accounts) holder(token string) (Caller, bool) {
	i := slices.IndexFunc(a.tokens[:], func(known string) bool {
		return subtle.ConstantTimeCompare([]byte(known), []byte(token)) == 1
	})
	return Caller(i), i >= 0
}

// Authorize reports whether the caller has a permission, and notes it if not.
func (a *Accounts) Authorize(caller Caller, call, permission string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if caller == Owner || a.granted == nil || a.granted.Has(permission) {
		return true
	}
	if denial := (Denial{call, permission}); !slices.Contains(a.denials, denial) {
		a.denials = append(a.denials, denial)
	}
	return false
}

// Denials gives each distinct denial so far, oldest first.
func (a *Accounts) Denials() []Denial {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.denials)
}
