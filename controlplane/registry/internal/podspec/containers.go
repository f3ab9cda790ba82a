package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// scope is what a container may refer to.
type scope struct {
	spec    *corev1.PodSpec
	volumes map[string]*corev1.VolumeSource
}

func (s scope) validateContainers(f check.Field) {
	if len(s.spec.Containers) == 0 {
		f.At("containers").Required("")
	}
	names, hostPorts := sets.New[string](), sets.New[string]()
	check.Each(f.At("containers"), s.spec.Containers, func(f check.Field, c *corev1.Container) {
		check.Unique(f.At("name"), names, c.Name)
		s.validateContainer(f, c)
		s.validateLongRunning(f, c)
		validateHostPorts(f.At("ports"), c.Ports, hostPorts)
	})
	check.Each(f.At("initContainers"), s.spec.InitContainers, func(f check.Field, c *corev1.Container) {
		check.Unique(f.At("name"), names, c.Name)
		s.validateContainer(f, c)
		// Init containers run in turn, so each has the host's ports to itself.
		validateHostPorts(f.At("ports"), c.Ports, sets.New[string]())
		if podstate.Sidecar(c) {
			s.validateLongRunning(f, c)
		} else {
			forbidLongRunning(f, c, "an init container needs restartPolicy Always for this")
		}
	})
	targets := names.Clone()
	check.Each(f.At("ephemeralContainers"), s.spec.EphemeralContainers, func(f check.Field, c *corev1.EphemeralContainer) {
		check.Unique(f.At("name"), names, c.Name)
		if c.TargetContainerName != "" && !targets.Has(c.TargetContainerName) {
			f.At("targetContainerName").NotFound(c.TargetContainerName)
		}
		s.validateEphemeral(f, (*corev1.Container)(&c.EphemeralContainerCommon))
	})
}

func (s scope) validateContainer(f check.Field, c *corev1.Container) {
	f.At("name").Need(c.Name, content.IsDNS1123Label)
	f.At("image").Need(c.Image)
	validatePullPolicy(f.At("imagePullPolicy"), c.ImagePullPolicy)
	check.NeedOneOf(f.At("terminationMessagePolicy"), c.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	check.OptOneOf(f.At("restartPolicy"), c.RestartPolicy,
		corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever, corev1.ContainerRestartPolicyOnFailure)
	s.validatePorts(f.At("ports"), c.Ports)
	check.Each(f.At("env"), c.Env, validateEnv)
	check.Each(f.At("envFrom"), c.EnvFrom, func(item check.Field, from *corev1.EnvFromSource) {
		validateEnvFrom(item, from)
		if len(check.Members(from)) != 1 {
			f.At("envFrom").Invalid("", "each item needs exactly one of configMapRef and secretRef")
		}
	})
	s.validateMounts(f.At("volumeMounts"), c)
	check.Each(f.At("volumeDevices"), c.VolumeDevices, s.validateDevice)
	validateRequirements(f.At("resources"), &c.Resources, s.spec.ResourceClaims)
	s.validateResizePolicy(f.At("resizePolicy"), c.ResizePolicy)
	check.Opt(f.At("securityContext"), c.SecurityContext, validateContainerSecurity)
}

func validatePullPolicy(f check.Field, policy corev1.PullPolicy) {
	check.NeedOneOf(f, policy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
}

func (s scope) validateEphemeral(f check.Field, c *corev1.Container) {
	const why = "an ephemeral container cannot have this"
	s.validateContainer(f, c)
	forbidLongRunning(f, c, why)
	f.At("ports").Frozen(c.Ports, []corev1.ContainerPort{}, why)
	f.At("resources").Frozen(c.Resources, corev1.ResourceRequirements{}, why)
	for i, mount := range c.VolumeMounts {
		f.At("volumeMounts").Index(i).At("subPath").Frozen(mount.SubPath, "", why)
		f.At("volumeMounts").Index(i).At("subPathExpr").Frozen(mount.SubPathExpr, "", why)
	}
}

func (s scope) validatePorts(f check.Field, ports []corev1.ContainerPort) {
	names := sets.New[string]()
	check.Each(f, ports, func(f check.Field, port *corev1.ContainerPort) {
		if port.Name != "" {
			f.At("name").Is(port.Name, validation.IsValidPortName)
			check.Unique(f.At("name"), names, port.Name)
		}
		if port.ContainerPort == 0 {
			f.At("containerPort").Required("")
		} else {
			f.At("containerPort").Port(port.ContainerPort)
		}
		if port.HostPort != 0 {
			f.At("hostPort").Port(port.HostPort)
			if s.spec.HostNetwork && port.HostPort != port.ContainerPort {
				f.At("hostPort").Invalid(port.HostPort, "must equal containerPort on the host's network")
			}
		}
		f.At("protocol").Protocol(port.Protocol)
	})
}

func validateHostPorts(f check.Field, ports []corev1.ContainerPort, taken sets.Set[string]) {
	for i, port := range ports {
		if port.HostPort != 0 {
			check.Unique(f.Index(i).At("hostPort"), taken, fmt.Sprintf("%s/%s/%d", port.HostIP, port.Protocol, port.HostPort))
		}
	}
}

func (s scope) validateMounts(f check.Field, c *corev1.Container) {
	privileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	paths := sets.New[string]()
	check.Each(f, c.VolumeMounts, func(item check.Field, mount *corev1.VolumeMount) {
		item.At("name").Need(mount.Name)
		if s.volumes[mount.Name] == nil {
			item.At("name").NotFound(mount.Name)
		}
		item.At("mountPath").Need(mount.MountPath)
		if paths.Has(mount.MountPath) {
			item.At("mountPath").Invalid(mount.MountPath, "another volume is mounted there")
		}
		paths.Insert(mount.MountPath)
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			item.At("subPathExpr").Invalid(mount.SubPathExpr, "cannot be combined with subPath")
		}
		// kube-apiserver blames these on the list, without an index.
		f.At("subPath").May(mount.SubPath, check.Relative, check.NoBacksteps)
		f.At("subPathExpr").May(mount.SubPathExpr, check.Relative, check.NoBacksteps)
		check.OptOneOf(f.At("mountPropagation"), mount.MountPropagation,
			corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
		if ptr.Deref(mount.MountPropagation, "") == corev1.MountPropagationBidirectional && !privileged {
			f.At("mountPropagation").Forbidden("Bidirectional needs a privileged container")
		}
	})
}

func (s scope) validateDevice(f check.Field, device *corev1.VolumeDevice) {
	f.At("name").Need(device.Name)
	f.At("devicePath").Need(device.DevicePath, check.NoBacksteps)
	switch volume := s.volumes[device.Name]; {
	case volume == nil:
		f.At("name").NotFound(device.Name)
	case volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil:
		f.At("name").Invalid(device.Name, "only a claimed volume can be a block device")
	}
}

func (s scope) validateResizePolicy(f check.Field, policies []corev1.ContainerResizePolicy) {
	seen := sets.New[corev1.ResourceName]()
	for i, policy := range policies {
		check.Unique(f.Index(i), seen, policy.ResourceName)
		check.NeedOneOf(f, policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		check.NeedOneOf(f, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		if s.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			f.Invalid(policy.RestartPolicy, "must be NotRequired in a Pod that never restarts")
		}
	}
}

// validateLongRunning checks the probes and hooks, which only a container that stays up may have.
func (s scope) validateLongRunning(f check.Field, c *corev1.Container) {
	check.Opt(f.At("livenessProbe"), c.LivenessProbe, validateFatalProbe)
	check.Opt(f.At("startupProbe"), c.StartupProbe, validateFatalProbe)
	check.Opt(f.At("readinessProbe"), c.ReadinessProbe, func(f check.Field, probe *corev1.Probe) {
		validateProbe(f, probe)
		if grace := probe.TerminationGracePeriodSeconds; grace != nil {
			f.At("terminationGracePeriodSeconds").Invalid(*grace, "a readiness probe terminates nothing")
		}
	})
	if c.Lifecycle != nil {
		check.Opt(f.At("lifecycle", "postStart"), c.Lifecycle.PostStart, s.validateHook)
		check.Opt(f.At("lifecycle", "preStop"), c.Lifecycle.PreStop, s.validateHook)
	}
}

func forbidLongRunning(f check.Field, c *corev1.Container, why string) {
	for _, member := range check.Members(c) {
		if slices.Contains([]string{"lifecycle", "livenessProbe", "readinessProbe", "startupProbe"}, member) {
			f.At(member).Forbidden(why)
		}
	}
}

// validateFatalProbe checks a probe whose failure restarts the container.
func validateFatalProbe(f check.Field, probe *corev1.Probe) {
	validateProbe(f, probe)
	if probe.SuccessThreshold != 1 {
		f.At("successThreshold").Invalid(probe.SuccessThreshold, "must be 1")
	}
}

func validateProbe(f check.Field, probe *corev1.Probe) {
	f.Union(&probe.ProbeHandler, "handler")
	validateActions(f, probe.Exec, probe.HTTPGet, probe.TCPSocket)
	if probe.GRPC != nil {
		f.At("grpc", "port").Port(probe.GRPC.Port)
	}
	check.AtLeast(f.At("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	check.AtLeast(f.At("timeoutSeconds"), &probe.TimeoutSeconds, 0)
	check.AtLeast(f.At("periodSeconds"), &probe.PeriodSeconds, 0)
	check.AtLeast(f.At("successThreshold"), &probe.SuccessThreshold, 0)
	check.AtLeast(f.At("failureThreshold"), &probe.FailureThreshold, 0)
	check.AtLeast(f.At("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
}

func (s scope) validateHook(f check.Field, hook *corev1.LifecycleHandler) {
	f.Union(hook, "handler")
	validateActions(f, hook.Exec, hook.HTTPGet, hook.TCPSocket)
	if hook.Sleep != nil {
		check.Between(f.At("sleep"), &hook.Sleep.Seconds, 0, ptr.Deref(s.spec.TerminationGracePeriodSeconds, 0))
	}
}

func validateActions(f check.Field, exec *corev1.ExecAction, get *corev1.HTTPGetAction, dial *corev1.TCPSocketAction) {
	if exec != nil && len(exec.Command) == 0 {
		f.At("exec", "command").Required("")
	}
	if get != nil {
		f.At("httpGet", "port").PortOrName(get.Port)
		check.OneOf(f.At("httpGet", "scheme"), get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
		for _, header := range get.HTTPHeaders {
			f.At("httpGet", "httpHeaders").Is(header.Name, validation.IsHTTPHeaderName)
		}
	}
	if dial != nil {
		f.At("tcpSocket", "port").PortOrName(dial.Port)
	}
}
