package authn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

const (
	defaultTokenSeconds = 3600
	minTokenSeconds     = 600
	maxTokenSeconds     = 1 << 32
	// deletionLeeway is how long a token outlives the deletionTimestamp of what it is bound to.
	deletionLeeway = time.Minute
)

// claims are those of kube-apiserver's ServiceAccount tokens.
type claims struct {
	jwt.Claims
	Kubernetes struct {
		Namespace      string     `json:"namespace"`
		ServiceAccount *reference `json:"serviceaccount"`
		Pod            *reference `json:"pod,omitempty"`
		Secret         *reference `json:"secret,omitempty"`
		Node           *reference `json:"node,omitempty"`
	} `json:"kubernetes.io"`
}

type reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

func (c *claims) user() user.Info {
	k := c.Kubernetes
	account := serviceaccount.ServiceAccountInfo{
		Namespace: k.Namespace, Name: k.ServiceAccount.Name, UID: string(k.ServiceAccount.UID), CredentialID: "JTI=" + c.ID,
	}
	if k.Pod != nil {
		account.PodName, account.PodUID = k.Pod.Name, string(k.Pod.UID)
	}
	if k.Node != nil {
		account.NodeName, account.NodeUID = k.Node.Name, string(k.Node.UID)
	}
	info := account.UserInfo().(*user.DefaultInfo)
	info.Groups = append(info.Groups, user.AllAuthenticated)
	return info
}

// verify gives the claims of a token that this cluster signed, while its objects exist.
func (a *Authenticator) verify(ctx context.Context, token string) (*claims, error) {
	c := &claims{}
	if known, ok := a.verified.Get(token); ok {
		c = known.(*claims)
	} else {
		parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
		if err != nil || parsed.Claims(a.keys.signing.Public(), c) != nil {
			return nil, errors.New("invalid bearer token")
		}
		a.verified.Add(token, c)
	}
	if err := c.Validate(jwt.Expected{Issuer: issuer}); err != nil {
		return nil, err
	}
	k := c.Kubernetes
	return c, errors.Join(
		checkAlive[*corev1.ServiceAccount](ctx, a.env, k.Namespace, k.ServiceAccount),
		checkAlive[*corev1.Pod](ctx, a.env, k.Namespace, k.Pod),
		checkAlive[*corev1.Secret](ctx, a.env, k.Namespace, k.Secret),
		checkAlive[*corev1.Node](ctx, a.env, "", k.Node),
	)
}

func checkAlive[T registry.Object](ctx context.Context, env *registry.Env, namespace string, ref *reference) error {
	if ref == nil {
		return nil
	}
	obj, err := registry.StoreOf[T](env).Get(ctx, namespace, ref.Name)
	if err != nil {
		return err
	}
	if deleted := obj.GetDeletionTimestamp(); obj.GetUID() != ref.UID || deleted != nil && time.Since(deleted.Time) > deletionLeeway {
		return fmt.Errorf("the token is bound to %s, which has been deleted", ref.Name)
	}
	return nil
}

func (a *Authenticator) issue(ctx context.Context, env *registry.Env, call registry.Call[*authenticationv1.TokenRequest]) (runtime.Object, error) {
	account, err := registry.StoreOf[*corev1.ServiceAccount](env).Get(ctx, call.Namespace, call.Name)
	if err != nil {
		return nil, err
	}
	request := call.Body
	seconds := *request.Spec.ExpirationSeconds
	if seconds < minTokenSeconds || seconds > maxTokenSeconds {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: authenticationv1.GroupName, Kind: "TokenRequest"}, "", field.ErrorList{
			field.Invalid(field.NewPath("spec", "expirationSeconds"), seconds, "must be between 10 minutes and 2^32 seconds"),
		})
	}
	if len(request.Spec.Audiences) == 0 {
		request.Spec.Audiences = []string{issuer}
	}
	now := time.Now()
	expiry := now.Add(time.Duration(seconds) * time.Second)
	c := &claims{Claims: jwt.Claims{
		Issuer: issuer, Subject: serviceaccount.MakeUsername(account.Namespace, account.Name), Audience: request.Spec.Audiences,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(expiry), ID: string(uuid.NewUUID()),
	}}
	c.Kubernetes.Namespace, c.Kubernetes.ServiceAccount = account.Namespace, &reference{account.Name, account.UID}
	if err := c.bind(ctx, env, request.Spec.BoundObjectRef); err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: a.keys.signing}, nil)
	if err != nil {
		return nil, err
	}
	request.Name, request.Namespace, request.CreationTimestamp = account.Name, account.Namespace, metav1.NewTime(now)
	request.Status.ExpirationTimestamp = metav1.NewTime(expiry)
	request.Status.Token, err = jwt.Signed(signer).Claims(c).Serialize()
	return request, err
}

// bind ties the token to the life of another object.
func (c *claims) bind(ctx context.Context, env *registry.Env, ref *authenticationv1.BoundObjectReference) (err error) {
	if ref == nil {
		return nil
	}
	k := &c.Kubernetes
	switch schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() {
	case schema.GroupKind{Kind: "Pod"}:
		var pod *corev1.Pod
		if pod, k.Pod, err = find[*corev1.Pod](ctx, env, k.Namespace, ref); err == nil && pod.Spec.ServiceAccountName != k.ServiceAccount.Name {
			err = apierrors.NewBadRequest(fmt.Sprintf("Pod %s runs as ServiceAccount %q, not %q", pod.Name, pod.Spec.ServiceAccountName, k.ServiceAccount.Name))
		}
	case schema.GroupKind{Kind: "Secret"}:
		_, k.Secret, err = find[*corev1.Secret](ctx, env, k.Namespace, ref)
	case schema.GroupKind{Kind: "Node"}:
		_, k.Node, err = find[*corev1.Node](ctx, env, "", ref)
	default:
		err = apierrors.NewBadRequest(fmt.Sprintf("a token can be bound to a Pod, Secret or Node, not to a %s", ref.Kind))
	}
	return err
}

func find[T registry.Object](ctx context.Context, env *registry.Env, namespace string, ref *authenticationv1.BoundObjectReference) (T, *reference, error) {
	obj, err := registry.StoreOf[T](env).Get(ctx, namespace, ref.Name)
	if err != nil {
		return obj, nil, err
	}
	if ref.UID != "" && ref.UID != obj.GetUID() {
		return obj, nil, apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name, fmt.Errorf("its UID is %s, not %s", obj.GetUID(), ref.UID))
	}
	return obj, &reference{obj.GetName(), obj.GetUID()}, nil
}
