package owned

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/isobar-k8s/isobar/internal/component"
)

// NameFor gives the name of the child that holds an owner's template, and the
// hash that it ends in. It passes over the names that are taken.
func (c *Children[O, T]) NameFor(owner O, template *v1.PodTemplateSpec) (name, hash string) {
	const longestPrefix = 242
	digest := fnv.New32a()
	encoded, _ := template.Marshal() // Generated code that cannot fail.
	for {
		_, _ = digest.Write(encoded)
		hash = rand.SafeEncodeString(strconv.FormatUint(uint64(digest.Sum32()), 10))
		name = fmt.Sprintf("%.*s-%s", longestPrefix, owner.GetName(), hash)
		if _, taken := c.Get(owner.GetNamespace(), name); !taken {
			return name, hash
		}
	}
}

// History keeps an owner's templates as ControllerRevisions, in the form that
// kubectl rollout reads.
type History[O component.Object] struct {
	*Children[O, *appsv1.ControllerRevision]
}

// NewHistory has the controller follow its owners' revisions.
func NewHistory[O component.Object](controller *Controller[O]) History[O] {
	view := component.NewCache(controller.Informers.Apps().V1().ControllerRevisions().TypedInformer())
	return History[O]{NewChildren(controller, "ControllerRevision", view, controller.Client.AppsV1().ControllerRevisions)}
}

// Record makes the template the newest revision of the owner.
func (h History[O]) Record(ctx context.Context, owner O, template *v1.PodTemplateSpec) (*appsv1.ControllerRevision, error) {
	revisions, err := h.Claim(ctx, owner)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(revisions, newestFirst)
	next := int64(1)
	if len(revisions) > 0 {
		next += revisions[0].Revision
	}
	for i, revision := range revisions {
		if kept, err := TemplateOf(revision); err != nil || !equality.Semantic.DeepEqual(kept, template) {
			continue
		}
		if i == 0 {
			return revision, nil
		}
		renumbered := *revision
		renumbered.Revision = next
		return h.Update(ctx, &renumbered)
	}
	patch, err := restoringPatch(template)
	if err != nil {
		return nil, err
	}
	name, hash := h.NameFor(owner, template)
	return h.Create(ctx, owner, &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          component.With(template.Labels, appsv1.ControllerRevisionHashLabelKey, hash),
			Annotations:     maps.Clone(owner.GetAnnotations()),
			OwnerReferences: h.controller.Refs(owner),
		},
		Data:     runtime.RawExtension{Raw: patch},
		Revision: next,
	})
}

// Prune deletes the revisions that are not in use, but for the newest few.
func (h History[O]) Prune(ctx context.Context, owner O, keep int32, inUse func(*appsv1.ControllerRevision) bool) error {
	unused := slices.DeleteFunc(h.Of(owner), inUse)
	slices.SortFunc(unused, newestFirst)
	return h.DeleteAll(ctx, owner, unused[min(max(0, int(keep)), len(unused)):])
}

func newestFirst(a, b *appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) }

// restoringPatch gives the strategic merge patch that brings a template back.
// Its keys are sorted, because kubectl compares it byte for byte.
func restoringPatch(template *v1.PodTemplateSpec) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	if err != nil {
		return nil, fmt.Errorf("encode the template: %w", err)
	}
	fields["$patch"] = "replace"
	return json.Marshal(map[string]map[string]any{"spec": {"template": fields}})
}

// TemplateOf gives the template that a revision holds.
func TemplateOf(revision *appsv1.ControllerRevision) (*v1.PodTemplateSpec, error) {
	var patch struct {
		Spec struct{ Template v1.PodTemplateSpec }
	}
	if err := json.Unmarshal(revision.Data.Raw, &patch); err != nil {
		return nil, fmt.Errorf("decode the revision %s: %w", revision.Name, err)
	}
	return &patch.Spec.Template, nil
}
