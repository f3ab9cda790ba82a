package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// validateVolumes checks a Pod's volumes and returns them by name.
func validateVolumes(f check.Field, volumes []corev1.Volume) map[string]*corev1.VolumeSource {
	byName := make(map[string]*corev1.VolumeSource, len(volumes))
	check.Each(f, volumes, func(f check.Field, volume *corev1.Volume) {
		f.At("name").Need(volume.Name, content.IsDNS1123Label)
		if byName[volume.Name] != nil {
			f.At("name").Duplicate(volume.Name)
		}
		byName[volume.Name] = &volume.VolumeSource
		validateSource(f, &volume.VolumeSource)
	})
	return byName
}

func validateSource(f check.Field, v *corev1.VolumeSource) {
	source := f.Union(v, "volume source")
	f = f.At(source)
	switch source {
	case "emptyDir":
		if limit := v.EmptyDir.SizeLimit; limit != nil && limit.Sign() < 0 {
			f.At("sizeLimit").Forbidden("must not be negative")
		}
	case "hostPath":
		ValidateHostPath(f, v.HostPath)
	case "nfs":
		ValidateNFS(f, v.NFS)
	case "secret":
		f.At("secretName").Need(v.Secret.SecretName)
		validateMode(f.At("defaultMode"), v.Secret.DefaultMode)
		check.Each(f.At("items"), v.Secret.Items, validateKeyToPath)
	case "configMap":
		f.At("name").Need(v.ConfigMap.Name)
		validateMode(f.At("defaultMode"), v.ConfigMap.DefaultMode)
		check.Each(f.At("items"), v.ConfigMap.Items, validateKeyToPath)
	case "downwardAPI":
		validateMode(f.At("defaultMode"), v.DownwardAPI.DefaultMode)
		validateDownwardFiles(f, v.DownwardAPI.Items)
	case "projected":
		validateMode(f.At("defaultMode"), v.Projected.DefaultMode)
		check.Each(f.At("sources"), v.Projected.Sources, validateProjection)
	case "persistentVolumeClaim":
		f.At("claimName").Need(v.PersistentVolumeClaim.ClaimName)
	case "csi":
		ValidateDriverName(f.At("driver"), v.CSI.Driver)
	case "ephemeral":
		check.Must(f.At("volumeClaimTemplate"), v.Ephemeral.VolumeClaimTemplate, func(f check.Field, t *corev1.PersistentVolumeClaimTemplate) {
			ValidateClaimSpec(f.At("spec"), &t.Spec)
		})
	case "image":
		validatePullPolicy(f.At("pullPolicy"), v.Image.PullPolicy)
	}
}

// ValidateHostPath checks a volume that is a path on the Node.
func ValidateHostPath(f check.Field, v *corev1.HostPathVolumeSource) {
	f.At("path").Need(v.Path, check.NoBacksteps)
	check.OptOneOf(f.At("type"), v.Type, corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev,
		corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate,
		corev1.HostPathSocket)
}

// ValidateNFS checks a volume that is an NFS export.
func ValidateNFS(f check.Field, v *corev1.NFSVolumeSource) {
	f.At("server").Need(v.Server)
	f.At("path").Need(v.Path)
	f.At("path").Is(v.Path, check.Absolute)
}

// ValidateDriverName checks the name of a CSI driver.
func ValidateDriverName(f check.Field, name string) {
	f.Need(strings.ToLower(name), content.IsDNS1123Subdomain)
	f.MaxLen(len(name), 63)
}

func validateMode(f check.Field, mode *int32) { check.Between(f, mode, 0, 0o777) }

// isInsideVolume is the format of a file's path. The kubelet keeps names that start with two dots for itself.
func isInsideVolume(path string) []string {
	if strings.HasPrefix(path, "..") {
		return []string{"must not start with '..'"}
	}
	return append(check.Relative(path), check.NoBacksteps(path)...)
}

func validateKeyToPath(f check.Field, item *corev1.KeyToPath) {
	f.At("key").Need(item.Key)
	f.At("path").Need(item.Path, isInsideVolume)
	validateMode(f.At("mode"), item.Mode)
}

// validateDownwardFiles blames the volume, not the item, as kube-apiserver does.
func validateDownwardFiles(f check.Field, files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		f.At("path").Need(file.Path, isInsideVolume)
		validateMode(f.At("mode"), file.Mode)
		switch {
		case file.FieldRef != nil && file.ResourceFieldRef != nil:
			f.Invalid(file.Path, "fieldRef cannot be combined with resourceFieldRef")
		case file.FieldRef != nil:
			validateFieldRef(f.At("fieldRef"), file.FieldRef,
				"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid")
		case file.ResourceFieldRef != nil:
			f.At("resourceFieldRef", "containerName").Need(file.ResourceFieldRef.ContainerName)
			validateResourceRef(f.At("resourceFieldRef"), file.ResourceFieldRef)
		default:
			f.Required("each item needs fieldRef or resourceFieldRef")
		}
	}
}

func validateProjection(f check.Field, p *corev1.VolumeProjection) {
	if len(check.Members(p)) > 1 {
		f.Forbidden("a source can project only one thing")
	}
	if p.Secret != nil {
		f.At("secret", "name").Need(p.Secret.Name)
		check.Each(f.At("secret", "items"), p.Secret.Items, validateKeyToPath)
	}
	if p.ConfigMap != nil {
		f.At("configMap", "name").Need(p.ConfigMap.Name)
		check.Each(f.At("configMap", "items"), p.ConfigMap.Items, validateKeyToPath)
	}
	if p.DownwardAPI != nil {
		validateDownwardFiles(f.At("downwardAPI"), p.DownwardAPI.Items)
	}
	if token := p.ServiceAccountToken; token != nil {
		check.Between(f.At("serviceAccountToken", "expirationSeconds"), token.ExpirationSeconds, 600, 1<<32)
		f.At("serviceAccountToken", "path").Need(token.Path, isInsideVolume)
	}
}

// DefaultClaimSpec fills in the spec of a PersistentVolumeClaim or of a template for one.
func DefaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fill.Nil(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	RoundUp(spec.Resources.Limits, spec.Resources.Requests)
}

// DefaultClaim fills in a PersistentVolumeClaim, alone or inside a StatefulSet.
func DefaultClaim(claim *corev1.PersistentVolumeClaim) {
	DefaultClaimSpec(&claim.Spec)
	fill.Zero(&claim.Status.Phase, corev1.ClaimPending)
}

// ValidateClaimSpec checks the spec of a PersistentVolumeClaim or of a template for one.
func ValidateClaimSpec(f check.Field, spec *corev1.PersistentVolumeClaimSpec) {
	ValidateAccess(f, spec.AccessModes, spec.VolumeMode)
	f.At("selector").Selector(spec.Selector)
	if size, ok := spec.Resources.Requests[corev1.ResourceStorage]; !ok {
		f.At("resources").Key("storage").Required("")
	} else if size.Sign() <= 0 {
		f.At("resources").Key("storage").Invalid(size.String(), "must be greater than zero")
	}
	if spec.StorageClassName != nil {
		f.At("storageClassName").May(*spec.StorageClassName, content.IsDNS1123Subdomain)
	}
}

// ValidateAccess checks the accessModes and volumeMode of a volume's or a claim's spec.
func ValidateAccess(f check.Field, modes []corev1.PersistentVolumeAccessMode, volumeMode *corev1.PersistentVolumeMode) {
	check.OptOneOf(f.At("volumeMode"), volumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	f = f.At("accessModes")
	if len(modes) == 0 {
		f.Required("")
	}
	for _, mode := range modes {
		check.OneOf(f, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	if slices.Contains(modes, corev1.ReadWriteOncePod) && sets.New(modes...).Len() > 1 {
		f.Forbidden("ReadWriteOncePod cannot be combined with other modes")
	}
}
