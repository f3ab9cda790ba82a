package authn

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// Definitions are the paths that issue and review tokens. For a scheme, the authenticator may be nil.
func Definitions(a *Authenticator) []registry.Definition {
	version := authenticationv1.SchemeGroupVersion
	return []registry.Definition{
		registry.Action[*authenticationv1.TokenRequest]{
			GroupVersion: corev1.SchemeGroupVersion, Path: "serviceaccounts/token", BodyVersion: version, Do: a.issue,
			Default: func(request *authenticationv1.TokenRequest) {
				if request.Spec.ExpirationSeconds == nil {
					request.Spec.ExpirationSeconds = new(int64(defaultTokenSeconds))
				}
			},
		},
		registry.Action[*authenticationv1.TokenReview]{GroupVersion: version, Path: "tokenreviews", Do: a.review},
		registry.Action[*authenticationv1.SelfSubjectReview]{GroupVersion: version, Path: "selfsubjectreviews", Do: reviewSelf},
	}
}

func (a *Authenticator) review(ctx context.Context, _ *registry.Env, call registry.Call[*authenticationv1.TokenReview]) (runtime.Object, error) {
	review := call.Body
	if review.Spec.Token == "" {
		return nil, apierrors.NewBadRequest("token is required for TokenReview in authentication")
	}
	if response, _, err := a.AuthenticateToken(authenticator.WithAudiences(ctx, review.Spec.Audiences), review.Spec.Token); err != nil {
		review.Status = authenticationv1.TokenReviewStatus{Error: err.Error()}
	} else {
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(response.User), Audiences: response.Audiences}
	}
	return review, nil
}

func reviewSelf(ctx context.Context, _ *registry.Env, _ registry.Call[*authenticationv1.SelfSubjectReview]) (runtime.Object, error) {
	caller, _ := request.UserFrom(ctx)
	return &authenticationv1.SelfSubjectReview{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Now()},
		Status:     authenticationv1.SelfSubjectReviewStatus{UserInfo: userInfo(caller)},
	}, nil
}

func userInfo(u user.Info) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range u.GetExtra() {
		info.Extra[key] = values
	}
	return info
}
