package rbac

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

type (
	accessReview      = authorizationv1.SubjectAccessReview
	localAccessReview = authorizationv1.LocalSubjectAccessReview
	selfAccessReview  = authorizationv1.SelfSubjectAccessReview
	rulesReview       = authorizationv1.SelfSubjectRulesReview
)

// Definitions are the access reviews. For a scheme, the policy may be nil.
func Definitions(p *Policy) []registry.Definition {
	version := authorizationv1.SchemeGroupVersion
	return []registry.Definition{
		registry.Action[*accessReview]{GroupVersion: version, Path: "subjectaccessreviews", Do: p.reviewAccess},
		registry.Action[*localAccessReview]{GroupVersion: version, Path: "localsubjectaccessreviews", Namespaced: true, Do: p.reviewLocalAccess},
		registry.Action[*selfAccessReview]{GroupVersion: version, Path: "selfsubjectaccessreviews", Do: p.reviewOwnAccess},
		registry.Action[*rulesReview]{GroupVersion: version, Path: "selfsubjectrulesreviews", Do: p.reviewOwnRules},
	}
}

func (p *Policy) reviewAccess(ctx context.Context, _ *registry.Env, call registry.Call[*accessReview]) (_ runtime.Object, err error) {
	call.Body.Status, err = p.review(ctx, "SubjectAccessReview", call.Body.Spec)
	return call.Body, err
}

func (p *Policy) reviewLocalAccess(ctx context.Context, _ *registry.Env, call registry.Call[*localAccessReview]) (_ runtime.Object, err error) {
	const kind = "LocalSubjectAccessReview"
	spec := call.Body.Spec
	if spec.NonResourceAttributes != nil {
		return nil, invalid(kind, "nonResourceAttributes", "disallowed on this kind of request")
	}
	if spec.ResourceAttributes != nil && spec.ResourceAttributes.Namespace != call.Namespace {
		return nil, invalid(kind, "resourceAttributes.namespace", "must match metadata.namespace")
	}
	call.Body.Status, err = p.review(ctx, kind, spec)
	return call.Body, err
}

func (p *Policy) reviewOwnAccess(ctx context.Context, _ *registry.Env, call registry.Call[*selfAccessReview]) (_ runtime.Object, err error) {
	caller, _ := request.UserFrom(ctx)
	call.Body.Status, err = p.review(ctx, "SelfSubjectAccessReview", authorizationv1.SubjectAccessReviewSpec{
		User: caller.GetName(), Groups: caller.GetGroups(),
		ResourceAttributes: call.Body.Spec.ResourceAttributes, NonResourceAttributes: call.Body.Spec.NonResourceAttributes,
	})
	return call.Body, err
}

func (p *Policy) review(ctx context.Context, kind string, spec authorizationv1.SubjectAccessReviewSpec) (status authorizationv1.SubjectAccessReviewStatus, _ error) {
	var asked authorizer.AttributesRecord
	switch resource, url := spec.ResourceAttributes, spec.NonResourceAttributes; {
	case resource != nil && url != nil:
		return status, invalid(kind, "nonResourceAttributes", "cannot be specified in combination with resourceAttributes")
	case resource == nil && url == nil:
		return status, invalid(kind, "resourceAttributes", "exactly one of nonResourceAttributes or resourceAttributes must be specified")
	case spec.User == "" && len(spec.Groups) == 0:
		return status, invalid(kind, "user", "at least one of user or group must be specified")
	case url != nil:
		asked = authorizer.AttributesRecord{Verb: url.Verb, Path: url.Path}
	default:
		asked = authorizer.AttributesRecord{
			ResourceRequest: true, Verb: resource.Verb, Namespace: resource.Namespace,
			APIGroup: resource.Group, Resource: resource.Resource, Subresource: resource.Subresource, Name: resource.Name,
		}
	}
	asked.User = &user.DefaultInfo{Name: spec.User, Groups: spec.Groups}
	decision, reason, err := p.Authorize(ctx, asked)
	return authorizationv1.SubjectAccessReviewStatus{Allowed: decision == authorizer.DecisionAllow, Reason: reason}, err
}

func (p *Policy) reviewOwnRules(ctx context.Context, _ *registry.Env, call registry.Call[*rulesReview]) (runtime.Object, error) {
	if call.Body.Spec.Namespace == "" {
		return nil, apierrors.NewBadRequest("no namespace on request")
	}
	caller, _ := request.UserFrom(ctx)
	rules, err := p.rulesHeld(ctx, caller, call.Body.Spec.Namespace)
	review := &rulesReview{}
	for _, rule := range rules {
		if len(rule.Resources) > 0 {
			review.Status.ResourceRules = append(review.Status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
		if len(rule.NonResourceURLs) > 0 {
			review.Status.NonResourceRules = append(review.Status.NonResourceRules, authorizationv1.NonResourceRule{
				Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs,
			})
		}
	}
	return review, err
}

func invalid(kind, specField, why string) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: authorizationv1.GroupName, Kind: kind}, "",
		field.ErrorList{field.Invalid(field.NewPath("spec", specField), field.OmitValueType{}, why)})
}
