package core

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
	"github.com/isobar-k8s/isobar/internal/defaultclass"
)

// PersistentVolumes describes the PersistentVolume kind.
func PersistentVolumes() registry.Definition {
	type volume = corev1.PersistentVolume
	return registry.Resource[*volume]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "persistentvolumes", List: &corev1.PersistentVolumeList{},
		ShortNames: []string{"pv"}, ReturnDeleted: true,

		Default: func(v *volume) {
			fill.Zero(&v.Status.Phase, corev1.VolumePending)
			fill.Zero(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
			fill.Nil(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
			podspec.RoundUp(v.Spec.Capacity)
			if v.Spec.HostPath != nil {
				fill.Nil(&v.Spec.HostPath.Type, corev1.HostPathUnset)
			}
		},
		PrepareCreate: func(_ context.Context, v *volume) {
			v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: new(metav1.Now())}
		},
		Validate: check.Object(validateVolume),
		ValidateUpdate: check.Change(func(f check.Field, v, old *volume) {
			f.At("spec", "persistentvolumesource").Frozen(v.Spec.PersistentVolumeSource, old.Spec.PersistentVolumeSource, "cannot change")
			f.At("volumeMode").Immutable(v.Spec.VolumeMode, old.Spec.VolumeMode)
			if old.Spec.NodeAffinity != nil {
				f.At("nodeAffinity").Immutable(v.Spec.NodeAffinity, old.Spec.NodeAffinity)
			}
		}),
		Status: &registry.Status[*volume]{Prepare: func(_ context.Context, v, old *volume) {
			since := &v.Status.LastPhaseTransitionTime
			fill.Zero(since, old.Status.LastPhaseTransitionTime)
			if v.Status.Phase != old.Status.Phase && (*since).Equal(old.Status.LastPhaseTransitionTime) {
				*since = new(metav1.Now())
			}
		}},

		Columns: registry.Columns(
			cell.Text("Capacity", func(v *volume) string { return v.Spec.Capacity.Storage().String() }),
			cell.Text("Access Modes", func(v *volume) string { return accessModes(v.Spec.AccessModes) }),
			cell.Text("Reclaim Policy", func(v *volume) corev1.PersistentVolumeReclaimPolicy { return v.Spec.PersistentVolumeReclaimPolicy }),
			cell.Text("Status", func(v *volume) string { return phaseOrTerminating(v, string(v.Status.Phase)) }),
			cell.Text("Claim", func(v *volume) string {
				if v.Spec.ClaimRef == nil {
					return ""
				}
				return v.Spec.ClaimRef.Namespace + "/" + v.Spec.ClaimRef.Name
			}),
			cell.Text("StorageClass", func(v *volume) string { return v.Spec.StorageClassName }),
			cell.Text("VolumeAttributesClass", func(v *volume) string { return cell.Or(v.Spec.VolumeAttributesClassName, cell.Unset) }),
			cell.Text("Reason", func(v *volume) string { return v.Status.Reason }),
			cell.Wide("VolumeMode", func(v *volume) corev1.PersistentVolumeMode { return *v.Spec.VolumeMode }),
		),
	}
}

func validateVolume(f check.Field, v *corev1.PersistentVolume) {
	f, spec := f.At("spec"), &v.Spec
	podspec.ValidateAccess(f, spec.AccessModes, spec.VolumeMode)
	f.At("capacity").Some(len(spec.Capacity))
	if size, ok := spec.Capacity[corev1.ResourceStorage]; !ok || len(spec.Capacity) > 1 {
		f.Add(field.NotSupported(f.At("capacity").Path(), spec.Capacity, []corev1.ResourceName{corev1.ResourceStorage}))
	} else if size.Sign() <= 0 {
		f.At("capacity").Key("storage").Invalid(size.String(), "must be greater than zero")
	}
	check.OneOf(f.At("persistentVolumeReclaimPolicy"), spec.PersistentVolumeReclaimPolicy,
		corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain)
	f.At("storageClassName").May(spec.StorageClassName, content.IsDNS1123Subdomain)
	if spec.NodeAffinity != nil {
		check.Must(f.At("nodeAffinity", "required"), spec.NodeAffinity.Required, podspec.ValidateNodeSelector)
	}

	switch f.Union(&spec.PersistentVolumeSource, "volume source") {
	case "hostPath":
		podspec.ValidateHostPath(f.At("hostPath"), spec.HostPath)
	case "nfs":
		podspec.ValidateNFS(f.At("nfs"), spec.NFS)
	case "csi":
		podspec.ValidateDriverName(f.At("csi", "driver"), spec.CSI.Driver)
		f.At("csi", "volumeHandle").Need(spec.CSI.VolumeHandle)
	case "local":
		f.At("local", "path").Need(spec.Local.Path, check.NoBacksteps)
		if spec.NodeAffinity == nil {
			f.At("nodeAffinity").Required("a local volume must say which Node has it")
		}
	}
}

// PersistentVolumeClaims describes the PersistentVolumeClaim kind.
func PersistentVolumeClaims() registry.Definition {
	type claim = corev1.PersistentVolumeClaim
	bound := func(show func(*claim) string) func(*claim) string {
		return func(c *claim) string {
			if c.Spec.VolumeName == "" {
				return ""
			}
			return show(c)
		}
	}
	return registry.Resource[*claim]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "persistentvolumeclaims", List: &corev1.PersistentVolumeClaimList{},
		ShortNames: []string{"pvc"}, Namespaced: true, ReturnDeleted: true,

		Default:        podspec.DefaultClaim,
		PrepareCreate:  func(_ context.Context, c *claim) { c.Status.Phase = corev1.ClaimPending },
		Validate:       check.Object(func(f check.Field, c *claim) { podspec.ValidateClaimSpec(f.At("spec"), &c.Spec) }),
		ValidateUpdate: check.Change(validateClaimChange),
		Status:         &registry.Status[*claim]{},
		Setup:          setUpClaims,

		Columns: registry.Columns(
			cell.Text("Status", func(c *claim) string { return phaseOrTerminating(c, string(c.Status.Phase)) }),
			cell.Text("Volume", func(c *claim) string { return c.Spec.VolumeName }),
			cell.Text("Capacity", bound(func(c *claim) string { return c.Status.Capacity.Storage().String() })),
			cell.Text("Access Modes", bound(func(c *claim) string { return accessModes(c.Status.AccessModes) })),
			cell.Text("StorageClass", func(c *claim) string { return cell.Or(c.Spec.StorageClassName, "") }),
			cell.Text("VolumeAttributesClass", func(c *claim) string { return cell.Or(c.Spec.VolumeAttributesClassName, cell.Unset) }),
			cell.Wide("VolumeMode", func(c *claim) corev1.PersistentVolumeMode { return *c.Spec.VolumeMode }),
		),
	}
}

func setUpClaims(env *registry.Env, _ *registry.Store[*corev1.PersistentVolumeClaim]) error {
	classes := registry.StoreOf[*storagev1.StorageClass](env)
	env.Admit(admit.Creating(func(ctx context.Context, c *corev1.PersistentVolumeClaim) (err error) {
		if c.Spec.StorageClassName == nil && !metav1.HasAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation) {
			c.Spec.StorageClassName, err = admit.DefaultClass(ctx, classes, defaultclass.StorageAnnotation)
		}
		return err
	}))
	return nil
}

func validateClaimChange(f check.Field, c, old *corev1.PersistentVolumeClaim) {
	var mutable []string
	if old.Spec.VolumeName == "" {
		mutable = append(mutable, "volumeName")
	}
	if old.Spec.StorageClassName == nil {
		mutable = append(mutable, "storageClassName")
	}
	if old.Status.Phase == corev1.ClaimBound {
		mutable = append(mutable, "resources", "volumeAttributesClassName")
	}
	if fixed := check.Changed(&c.Spec, &old.Spec, mutable...); len(fixed) > 0 {
		f.At("spec").Forbidden("cannot change " + strings.Join(fixed, ", "))
	}
	size := c.Spec.Resources.Requests.Storage()
	if size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		f.At("spec", "resources", "requests", "storage").Forbidden("a volume cannot shrink")
	}
}

func phaseOrTerminating(obj metav1.Object, phase string) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return phase
}

func accessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var names []string
	for i, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			names = append(names, []string{"RWO", "ROX", "RWX", "RWOP"}[i])
		}
	}
	return strings.Join(names, ",")
}
