package authn

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/lru"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// issuer signs ServiceAccount tokens, and is also the audience that the server accepts.
const issuer = "https://kubernetes.default.svc.cluster.local"

const verifiedTokens = 4096

// Authenticator knows the tokens of one server: those it has granted, and those of ServiceAccounts.
type Authenticator struct {
	keys *Keys
	env  *registry.Env
	// granted maps the hash of a token to its user, so that a lookup's timing says nothing of a token.
	granted sync.Map
	// verified maps a ServiceAccount token to its claims, to check each signature once.
	verified *lru.Cache
}

// New gives an authenticator that finds ServiceAccounts in env, once that is installed.
func New(keys *Keys, env *registry.Env) *Authenticator {
	return &Authenticator{keys: keys, env: env, verified: lru.New(verifiedTokens)}
}

// Grant makes a token that is good for as long as this server runs.
func (a *Authenticator) Grant(name string, groups ...string) string {
	if !slices.Contains(groups, user.AllAuthenticated) {
		groups = slices.Concat(groups, []string{user.AllAuthenticated})
	}
	token := rand.Text()
	a.granted.Store(sha256.Sum256([]byte(token)), &user.DefaultInfo{Name: name, Groups: slices.Clip(slices.Clone(groups))})
	return token
}

// AuthenticateRequest implements [authenticator.Request].
func (a *Authenticator) AuthenticateRequest(req *http.Request) (*authenticator.Response, bool, error) {
	// A bad token is the client's trouble. As an error, the library would log it.
	response, ok, _ := bearertoken.New(a).AuthenticateRequest(req)
	return response, ok, nil
}

// AuthenticateToken implements [authenticator.Token], for the audiences in ctx or else the server's own.
func (a *Authenticator) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	wanted, _ := authenticator.AudiencesFrom(ctx)
	if len(wanted) == 0 {
		wanted = authenticator.Audiences{issuer}
	}
	response := &authenticator.Response{Audiences: authenticator.Audiences{issuer}}
	if granted, ok := a.granted.Load(sha256.Sum256([]byte(token))); ok {
		response.User = granted.(user.Info)
	} else {
		claims, err := a.verify(ctx, token)
		if err != nil {
			return nil, false, err
		}
		response.User, response.Audiences = claims.user(), authenticator.Audiences(claims.Audience)
	}
	if response.Audiences = response.Audiences.Intersect(wanted); len(response.Audiences) == 0 {
		return nil, false, errors.New("the token is meant for another audience")
	}
	return response, true, nil
}
