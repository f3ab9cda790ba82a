package rbac

import (
	"context"
	"strings"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/storage"
)

// maxScopes bounds the cache, as clients can name namespaces that do not exist.
const maxScopes = 10_000

// Policy is the roles and bindings of one server.
//
// It reads a namespace's at the first request that needs them, and forgets them before a write to
// any of them is answered. So a grant or a revocation holds from the very next request.
type Policy struct {
	env *registry.Env
	// rolesChanged holds a signal while aggregated roles may be out of date.
	rolesChanged chan struct{}

	mu     sync.Mutex
	scopes map[string]*scope
	// changes counts what has been forgotten, so that a read that a write overtook is not kept.
	changes uint64
}

// scope is the policy of one namespace, or for "" of the cluster.
type scope struct {
	roles    map[string][]rbacv1.PolicyRule
	bindings []*binding
}

type binding struct {
	namespace, name string
	subjects        []rbacv1.Subject
	role            rbacv1.RoleRef
}

// NewPolicy gives a policy that reads the stores of env, once that is installed.
func NewPolicy(env *registry.Env) *Policy {
	return &Policy{env: env, rolesChanged: make(chan struct{}, 1), scopes: map[string]*scope{}}
}

// Run keeps aggregated roles filled, and follows the writes of other servers, until ctx ends.
func (p *Policy) Run(ctx context.Context) {
	var following sync.WaitGroup
	if p.env.SharedStorage {
		following.Go(func() { follow[*rbacv1.Role](ctx, p) })
		following.Go(func() { follow[*rbacv1.RoleBinding](ctx, p) })
		following.Go(func() { follow[*rbacv1.ClusterRole](ctx, p) })
		following.Go(func() { follow[*rbacv1.ClusterRoleBinding](ctx, p) })
	}
	p.keepAggregated(ctx)
	following.Wait()
}

// Observe must see every write of this server.
func (p *Policy) Observe(write storage.Write) {
	if write.Resource.Group == rbacv1.GroupName {
		p.forget(write.Object)
	}
}

// forget drops the scope of an object, or for nil every scope.
func (p *Policy) forget(obj metav1.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changes++
	if obj == nil {
		clear(p.scopes)
		return
	}
	delete(p.scopes, obj.GetNamespace())
	if _, ok := obj.(*rbacv1.ClusterRole); ok {
		select {
		case p.rolesChanged <- struct{}{}:
		default:
		}
	}
}

func follow[T registry.Object](ctx context.Context, p *Policy) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		events, err := registry.StoreOf[T](p.env).Watch(ctx)
		p.forget(nil) // deletions may have been missed
		if err != nil {
			return
		}
		for event := range events.ResultChan() {
			obj, _ := event.Object.(metav1.Object)
			p.forget(obj)
		}
	}, time.Second)
}

func (p *Policy) scope(ctx context.Context, namespace string) (*scope, error) {
	p.mu.Lock()
	s, changes := p.scopes[namespace], p.changes
	p.mu.Unlock()
	if s != nil {
		return s, nil
	}
	s = &scope{roles: map[string][]rbacv1.PolicyRule{}}
	read := s.readNamespace
	if namespace == "" {
		read = s.readCluster
	}
	if err := read(ctx, p.env, namespace); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.scopes) >= maxScopes {
		clear(p.scopes)
	}
	if p.changes == changes {
		p.scopes[namespace] = s
	}
	return s, nil
}

func (s *scope) readCluster(ctx context.Context, env *registry.Env, _ string) error {
	roles, err := registry.StoreOf[*rbacv1.ClusterRole](env).List(ctx, "")
	if err != nil {
		return err
	}
	for _, role := range roles {
		s.roles[role.Name] = role.Rules
	}
	bindings, err := registry.StoreOf[*rbacv1.ClusterRoleBinding](env).List(ctx, "")
	for _, b := range bindings {
		s.bindings = append(s.bindings, &binding{"", b.Name, b.Subjects, b.RoleRef})
	}
	return err
}

func (s *scope) readNamespace(ctx context.Context, env *registry.Env, namespace string) error {
	roles, err := registry.StoreOf[*rbacv1.Role](env).List(ctx, namespace)
	if err != nil {
		return err
	}
	for _, role := range roles {
		s.roles[role.Name] = role.Rules
	}
	bindings, err := registry.StoreOf[*rbacv1.RoleBinding](env).List(ctx, namespace)
	for _, b := range bindings {
		s.bindings = append(s.bindings, &binding{namespace, b.Name, b.Subjects, b.RoleRef})
	}
	return err
}

// rulesOf gives the rules of the role that a binding in a namespace refers to.
func (p *Policy) rulesOf(ctx context.Context, role rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	if role.Kind == "ClusterRole" {
		namespace = ""
	}
	s, err := p.scope(ctx, namespace)
	if err != nil {
		return nil, err
	}
	rules, ok := s.roles[role.Name]
	if !ok {
		return nil, apierrors.NewNotFound(rbacv1.Resource(strings.ToLower(role.Kind)), role.Name)
	}
	return rules, nil
}
