package podspec

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func validatePodSecurity(f check.Field, spec *corev1.PodSpec) {
	if spec.HostPID && ptr.Deref(spec.ShareProcessNamespace, false) {
		f.At("securityContext", "shareProcessNamespace").Invalid(true, "cannot be combined with hostPID")
	}
	security := spec.SecurityContext
	if security == nil {
		return
	}
	f = f.At("securityContext")
	validateID(f.At("runAsUser"), security.RunAsUser)
	validateID(f.At("runAsGroup"), security.RunAsGroup)
	validateID(f.At("fsGroup"), security.FSGroup)
	check.Each(f.At("supplementalGroups"), security.SupplementalGroups, validateID)
	check.OptOneOf(f.At("fsGroupChangePolicy"), security.FSGroupChangePolicy,
		corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	check.OptOneOf(f.At("supplementalGroupsPolicy"), security.SupplementalGroupsPolicy,
		corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)
	sysctls := sets.New[string]()
	check.Each(f.At("sysctls"), security.Sysctls, func(f check.Field, sysctl *corev1.Sysctl) {
		f.At("name").Need(sysctl.Name, isSysctl)
		check.Unique(f.At("name"), sysctls, sysctl.Name)
	})
	validateProfiles(f, security.SeccompProfile, security.AppArmorProfile)
}

func validateContainerSecurity(f check.Field, security *corev1.SecurityContext) {
	validateID(f.At("runAsUser"), security.RunAsUser)
	validateID(f.At("runAsGroup"), security.RunAsGroup)
	check.OptOneOf(f.At("procMount"), security.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
	validateProfiles(f, security.SeccompProfile, security.AppArmorProfile)

	admin := security.Capabilities != nil && slices.Contains(security.Capabilities.Add, "CAP_SYS_ADMIN")
	if !ptr.Deref(security.AllowPrivilegeEscalation, true) && (admin || ptr.Deref(security.Privileged, false)) {
		f.Invalid(security, "allowPrivilegeEscalation cannot be false with privileged or CAP_SYS_ADMIN")
	}
}

// isSysctl is the format of a kernel parameter, whose parts may be joined by dots or by slashes.
func isSysctl(name string) []string {
	if len(content.IsDNS1123Subdomain(strings.NewReplacer("/", ".", "_", "-").Replace(name))) > 0 {
		return []string{"must name a kernel parameter, such as net.ipv4.ip_forward"}
	}
	return nil
}

func validateID(f check.Field, id *int64) { check.Between(f, id, 0, math.MaxInt32) }

func validateProfiles(f check.Field, seccomp *corev1.SeccompProfile, appArmor *corev1.AppArmorProfile) {
	if seccomp != nil {
		validateProfile(f.At("seccompProfile"), string(seccomp.Type), seccomp.LocalhostProfile)
	}
	if appArmor != nil {
		validateProfile(f.At("appArmorProfile"), string(appArmor.Type), appArmor.LocalhostProfile)
	}
}

func validateProfile(f check.Field, profileType string, local *string) {
	check.NeedOneOf(f.At("type"), profileType, "Localhost", "RuntimeDefault", "Unconfined")
	switch {
	case profileType == "Localhost" && local == nil:
		f.At("localhostProfile").Required("type Localhost needs a profile")
	case profileType != "Localhost" && local != nil:
		f.At("localhostProfile").Invalid(*local, "only type Localhost takes a profile")
	}
}
