package pod

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

const (
	defaultAccount = "default"
	tokenVolume    = "kube-api-access-"
	tokenMountPath = "/var/run/secrets/kubernetes.io/serviceaccount"
	// tokenSeconds is the lifetime by which kubelets recognise the automatic token.
	tokenSeconds = 3607
)

// applyAccount gives a Pod its ServiceAccount, with that account's token and pull secrets.
func (a admitter) applyAccount(ctx context.Context, p *corev1.Pod) error {
	if isMirror(p) {
		return checkMirror(&p.Spec)
	}
	fill.Zero(&p.Spec.ServiceAccountName, defaultAccount)
	p.Spec.DeprecatedServiceAccount = p.Spec.ServiceAccountName
	account, err := a.accounts.Get(ctx, request.NamespaceValue(ctx), p.Spec.ServiceAccountName)
	switch {
	case apierrors.IsNotFound(err) && p.Spec.ServiceAccountName == defaultAccount:
		// A controller makes it a moment after the namespace, and a bare API server never does.
		account = &corev1.ServiceAccount{}
	case err != nil:
		return admit.Referenced(err)
	}
	fill.Empty(&p.Spec.ImagePullSecrets, account.ImagePullSecrets...)
	if ptr.Deref(cmp.Or(p.Spec.AutomountServiceAccountToken, account.AutomountServiceAccountToken), true) {
		mountToken(&p.Spec)
	}
	return nil
}

// checkMirror keeps a kubelet from gaining access to credentials by posting a Pod that names them.
func checkMirror(spec *corev1.PodSpec) error {
	secrets := len(spec.ImagePullSecrets) > 0 || slices.ContainsFunc(spec.Volumes, holdsCredentials)
	for c := range podspec.Containers(spec) {
		secrets = secrets ||
			slices.ContainsFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool { return from.SecretRef != nil }) ||
			slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil })
	}
	if secrets || spec.ServiceAccountName != "" {
		return errors.New("a mirror Pod cannot refer to Secrets or to a ServiceAccount")
	}
	return nil
}

func holdsCredentials(v corev1.Volume) bool {
	return v.Secret != nil || v.CSI != nil && v.CSI.NodePublishSecretRef != nil ||
		v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return source.Secret != nil || source.ServiceAccountToken != nil
		})
}

func mountToken(spec *corev1.PodSpec) {
	name := tokenVolume + utilrand.String(5)
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolume) })
	if existing >= 0 {
		name = spec.Volumes[existing].Name
	}
	mounted := false
	for c := range podspec.Containers(spec) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: true, MountPath: tokenMountPath})
			mounted = true
		}
	}
	if mounted && existing < 0 {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: tokenProjection()}})
	}
}

func tokenProjection() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{
		DefaultMode: new(corev1.ProjectedVolumeSourceDefaultMode),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(tokenSeconds))}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
			}}},
		},
	}
}
