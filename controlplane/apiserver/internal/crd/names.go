package crd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	client "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/internal/loop"
)

type definition = apiextensionsv1.CustomResourceDefinition

// namer accepts the names that no other definition of the group holds, and establishes a definition
// that has all of its own, in one write. The library's naming controller logs to the process's
// standard error whatever its context says, which a test's output should be spared.
type namer struct {
	client client.CustomResourceDefinitionInterface
	keys   func() []string
	// latest includes the namer's own writes, so that it never gives a name twice.
	latest cache.MutationCache
	groups *loop.Queue[string]
}

func newNamer(ctx context.Context, client client.CustomResourceDefinitionInterface, informer cache.SharedIndexInformer) (*namer, error) {
	n := &namer{
		client: client,
		keys:   informer.GetStore().ListKeys,
		latest: cache.NewIntegerResourceVersionMutationCache(klog.FromContext(ctx), informer.GetStore(), nil, time.Minute, false),
	}
	n.groups = loop.New(loop.Options{Clock: clock.RealClock{}}, n.sync)
	changed := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			n.groups.Add(groupOf(name.Name))
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) },
	})
	return n, err
}

// groupOf relies on a definition's name being PLURAL.GROUP.
func groupOf(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

func (n *namer) sync(ctx context.Context, group string) error {
	var members []*definition
	for _, name := range n.keys() {
		if groupOf(name) != group {
			continue
		}
		if obj, exists, _ := n.latest.GetByKey(name); exists {
			members = append(members, obj.(*definition))
		}
	}
	slices.SortFunc(members, func(a, b *definition) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var errs []error
	for i, crd := range members {
		named := &definition{Spec: crd.Spec, Status: *crd.Status.DeepCopy(), ObjectMeta: crd.ObjectMeta}
		acceptNames(named, members)
		noteApproval(named)
		if equality.Semantic.DeepEqual(named.Status, crd.Status) {
			continue
		}
		written, err := n.client.UpdateStatus(ctx, named, metav1.UpdateOptions{})
		if err != nil {
			errs = append(errs, err)
			continue
		}
		members[i] = written
		n.latest.Mutation(written)
	}
	return errors.Join(errs...)
}

// acceptNames updates the status of crd. A name that is taken leaves the one accepted before.
func acceptNames(crd *definition, group []*definition) {
	var resources, kinds []string
	for _, other := range group {
		if names := other.Status.AcceptedNames; other.Name != crd.Name {
			resources = append(append(resources, names.Plural, names.Singular), names.ShortNames...)
			kinds = append(kinds, names.Kind, names.ListKind)
		}
	}
	verdict := condition(apiextensionsv1.NamesAccepted, true, "NoConflicts", "no conflicts found")
	free := func(reason string, taken []string, wanted ...string) bool {
		i := slices.IndexFunc(wanted, func(name string) bool { return slices.Contains(taken, name) })
		if i >= 0 {
			verdict = condition(apiextensionsv1.NamesAccepted, false, reason, fmt.Sprintf("%q is already in use", wanted[i]))
		}
		return i < 0
	}
	wanted, accepted := crd.Spec.Names, &crd.Status.AcceptedNames
	accepted.Categories = wanted.Categories
	if free("PluralConflict", resources, wanted.Plural) {
		accepted.Plural = wanted.Plural
	}
	if free("SingularConflict", resources, wanted.Singular) {
		accepted.Singular = wanted.Singular
	}
	if free("ShortNamesConflict", resources, wanted.ShortNames...) {
		accepted.ShortNames = wanted.ShortNames
	}
	if free("KindConflict", kinds, wanted.Kind) {
		accepted.Kind = wanted.Kind
	}
	if free("ListKindConflict", kinds, wanted.ListKind) {
		accepted.ListKind = wanted.ListKind
	}
	apihelpers.SetCRDCondition(crd, verdict)
	switch {
	case apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established):
	case verdict.Status == apiextensionsv1.ConditionTrue:
		apihelpers.SetCRDCondition(crd, condition(apiextensionsv1.Established, true, "InitialNamesAccepted", "the initial names have been accepted"))
	default:
		apihelpers.SetCRDCondition(crd, condition(apiextensionsv1.Established, false, "NotAccepted", "not all names are accepted"))
	}
}

// noteApproval records whether a definition in one of Kubernetes' own groups links to its approval.
func noteApproval(crd *definition) {
	if !apihelpers.IsProtectedCommunityGroup(crd.Spec.Group) {
		return
	}
	state, message := apihelpers.GetAPIApprovalState(crd.Annotations)
	reason := "UnapprovedAnnotation" // validation has refused a missing or malformed one
	if state == apihelpers.APIApproved {
		reason = "ApprovedAnnotation"
	}
	apihelpers.SetCRDCondition(crd, condition(apiextensionsv1.KubernetesAPIApprovalPolicyConformant, state == apihelpers.APIApproved, reason, message))
}

func condition(kind apiextensionsv1.CustomResourceDefinitionConditionType, holds bool, reason, message string) apiextensionsv1.CustomResourceDefinitionCondition {
	status := apiextensionsv1.ConditionFalse
	if holds {
		status = apiextensionsv1.ConditionTrue
	}
	return apiextensionsv1.CustomResourceDefinitionCondition{Type: kind, Status: status, Reason: reason, Message: message}
}
