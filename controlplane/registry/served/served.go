// Package served lists the built-in resources.
package served

import (
	"slices"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/admissionregistration"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/apiregistration"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/apps"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/autoscaling"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/batch"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/coordination"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/core"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/core/pod"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/core/service"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/discovery"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/networking"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/node"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/policy"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/rbac"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/resource"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/scheduling"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/kinds/storage"
)

// All gives every built-in resource. The first version named of a group is its preferred one.
func All() []registry.Definition {
	return slices.Concat([]registry.Definition{
		core.Namespaces(), core.Nodes(), core.ConfigMaps(), core.Secrets(), core.ServiceAccounts(), core.Events(),
		core.Endpoints(), core.PodTemplates(), core.ReplicationControllers(), core.ResourceQuotas(), core.LimitRanges(),
		core.PersistentVolumes(), core.PersistentVolumeClaims(),
		service.Services(), service.Claims(),
		pod.Pods(), pod.Evictions(),
		apiregistration.APIServices(),
		apps.Deployments(), apps.ReplicaSets(), apps.DaemonSets(), apps.StatefulSets(), apps.ControllerRevisions(),
		autoscaling.HorizontalPodAutoscalers(),
		batch.Jobs(), batch.CronJobs(),
		networking.Ingresses(), networking.IngressClasses(), networking.NetworkPolicies(),
		policy.PodDisruptionBudgets(),
		rbac.Roles(), rbac.ClusterRoles(), rbac.RoleBindings(), rbac.ClusterRoleBindings(),
		storage.Classes(), storage.VolumeAttributesClasses(), storage.VolumeAttachments(),
		storage.CSIDrivers(), storage.CSINodes(), storage.CSIStorageCapacities(),
		admissionregistration.MutatingWebhookConfigurations(), admissionregistration.ValidatingWebhookConfigurations(),
		admissionregistration.ValidatingAdmissionPolicies(), admissionregistration.ValidatingAdmissionPolicyBindings(),
		scheduling.PriorityClasses(),
		coordination.Leases(),
		node.RuntimeClasses(),
		discovery.EndpointSlices(),
		resource.DeviceClasses(), resource.Claims(), resource.ClaimTemplates(), resource.Slices(),
	}, pod.Bindings(), pod.Streams())
}
