package service

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	netutils "k8s.io/utils/net"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// A claim reserves one cluster IP or node port for one Service. It is a stored object named after
// the value, so storage itself refuses a second claim, from this server or from any other.
//
// A claim is made before its Service is written and released after, so a crash in between leaves a
// claim too many and never a value unguarded. Whoever next wants that value takes the claim over.
//
// Claims are never served, and borrow the IPAddress type for its reference to an owner.
type claim = networkingv1.IPAddress

// ownerUID is the annotation that tells a claim's Service from an earlier one of the same name.
const ownerUID = "owner-uid"

// claimGrace outlasts any request, with room for clocks that differ between servers.
// A claim younger than this, by the wall clock that stamped it, may belong to a write that is still on its way.
const claimGrace = 3 * time.Minute

// Claims describes the private resource in which Services reserve their IPs and ports.
func Claims() registry.Definition {
	return registry.Resource[*claim]{
		GroupVersion: networkingv1.SchemeGroupVersion, Plural: "serviceclaims", List: &networkingv1.IPAddressList{},
		Hidden: true, ValidName: check.PathSegmentName,
	}
}

var errTaken = errors.New("already allocated")

// ledger keeps the claims.
type ledger struct {
	claims   *registry.Store[*claim]
	services *registry.Store[*corev1.Service]
}

// valuesOf lists what a Service needs claims on. An IP and a port never read alike.
func valuesOf(spec *corev1.ServiceSpec) sets.Set[string] {
	values := sets.New[string]()
	if ip := netutils.ParseIPSloppy(spec.ClusterIP); ip != nil {
		values.Insert(ip.String())
	}
	if mayHaveNodePorts(spec) {
		for port := range nodePortsOf(spec).Insert(spec.HealthCheckNodePort).Delete(0) {
			values.Insert(strconv.Itoa(int(port)))
		}
	}
	return values
}

// take claims a value for a Service, or fails with errTaken.
func (l ledger) take(ctx context.Context, value string, owner *corev1.Service) (*claim, error) {
	made, err := l.create(ctx, value, owner)
	if !errors.Is(err, errTaken) {
		return made, err
	}
	abandoned, err := l.vacancy(ctx, value)
	if err == nil && abandoned != nil {
		err = l.release(ctx, abandoned)
	}
	if err != nil {
		return nil, err
	}
	return l.create(ctx, value, owner)
}

func (l ledger) create(ctx context.Context, value string, owner *corev1.Service) (*claim, error) {
	made, err := l.claims.Create(ctx, &claim{
		ObjectMeta: metav1.ObjectMeta{Name: value, Annotations: map[string]string{ownerUID: string(owner.UID)}},
		Spec: networkingv1.IPAddressSpec{
			ParentRef: &networkingv1.ParentReference{Resource: "services", Namespace: owner.Namespace, Name: owner.Name},
		},
	})
	if apierrors.IsAlreadyExists(err) {
		return nil, errTaken
	}
	return made, err
}

// vacancy fails with errTaken unless a value can be claimed. It gives the abandoned claim in the way, if any.
func (l ledger) vacancy(ctx context.Context, value string) (*claim, error) {
	held, err := l.find(ctx, value)
	if held == nil {
		return nil, err
	}
	if time.Since(held.CreationTimestamp.Time) < claimGrace {
		return nil, errTaken
	}
	owner, err := l.services.Get(ctx, held.Spec.ParentRef.Namespace, held.Spec.ParentRef.Name)
	switch {
	case apierrors.IsNotFound(err):
		return held, nil
	case err != nil:
		return nil, err
	case valuesOf(&owner.Spec).Has(value):
		return nil, errTaken
	default:
		return held, nil
	}
}

// find gives the claim on a value, or nil.
func (l ledger) find(ctx context.Context, value string) (*claim, error) {
	held, err := l.claims.Get(ctx, "", value)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return held, err
}

// heldBy gives the claims that a Service has on some values.
func (l ledger) heldBy(ctx context.Context, owner *corev1.Service, values sets.Set[string]) ([]*claim, error) {
	var found []*claim
	for value := range values {
		held, err := l.find(ctx, value)
		if err != nil {
			return nil, err
		}
		if held != nil && held.Annotations[ownerUID] == string(owner.UID) {
			found = append(found, held)
		}
	}
	return found, nil
}

// release removes exactly these claims, and spares any that has since replaced one.
func (l ledger) release(ctx context.Context, claims ...*claim) error {
	var failures []error
	for _, c := range claims {
		err := l.claims.Delete(ctx, "", c.Name, metav1.NewPreconditionDeleteOptions(string(c.UID)))
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// claimed lists the values that have a claim, abandoned or not.
func (l ledger) claimed(ctx context.Context) (sets.Set[string], error) {
	claims, err := l.claims.List(ctx, "")
	values := make(sets.Set[string], len(claims))
	for _, c := range claims {
		values.Insert(c.Name)
	}
	return values, err
}

// adopt claims the values of Services that came into storage by other means, such as a restore.
func (l ledger) adopt(ctx context.Context) error {
	claimed, err := l.claimed(ctx)
	if err != nil {
		return fmt.Errorf("listing claims on cluster IPs and node ports: %w", err)
	}
	services, err := l.services.List(ctx, "")
	if err != nil {
		return fmt.Errorf("listing Services: %w", err)
	}
	for _, s := range services {
		for value := range valuesOf(&s.Spec).Difference(claimed) {
			if _, err := l.create(ctx, value, s); err != nil && !errors.Is(err, errTaken) {
				return fmt.Errorf("claiming %s for Service %s/%s: %w", value, s.Namespace, s.Name, err)
			}
		}
	}
	return nil
}
