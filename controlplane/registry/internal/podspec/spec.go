package podspec

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// Validate checks a spec, whether of a Pod or of a template.
func Validate(f check.Field, spec *corev1.PodSpec) {
	scope{spec: spec, volumes: validateVolumes(f.At("volumes"), spec.Volumes)}.validateContainers(f)
	validateResourceClaims(f.At("resourceClaims"), spec.ResourceClaims)
	validatePodResources(f, spec)
	validatePodSecurity(f, spec)
	validatePlacement(f, spec)
	validateNetwork(f, spec)

	check.NeedOneOf(f.At("restartPolicy"), spec.RestartPolicy,
		corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	check.Between(f.At("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	f.At("serviceAccountName").May(spec.ServiceAccountName, content.IsDNS1123Subdomain)
	f.At("runtimeClassName").IfSet(spec.RuntimeClassName, content.IsDNS1123Subdomain)
	check.Each(f.At("readinessGates"), spec.ReadinessGates, func(f check.Field, gate *corev1.PodReadinessGate) {
		f.At("conditionType").Is(string(gate.ConditionType), content.IsLabelKey)
	})
	if spec.OS != nil {
		check.NeedOneOf(f.At("os"), spec.OS.Name, corev1.Linux, corev1.Windows)
	}
}

// ValidateTemplate checks a template of Pods.
func ValidateTemplate(f check.Field, template *corev1.PodTemplateSpec) {
	f.At("labels").Labels(template.Labels)
	f.At("annotations").Annotations(template.Annotations)
	ValidateAnnotations(f.At("annotations"), template.Annotations, &template.Spec)
	Validate(f.At("spec"), &template.Spec)
	if len(template.Spec.EphemeralContainers) > 0 {
		f.At("spec", "ephemeralContainers").Forbidden("a template cannot have ephemeral containers")
	}
}

// ValidateReplicated checks the template of a workload that keeps Pods running and finds them by a selector.
func ValidateReplicated(f check.Field, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector) {
	ValidateTemplate(f, template)
	ValidateSelected(f, template, selector)
	check.OneOf(f.At("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		f.At("spec", "activeDeadlineSeconds").Forbidden("Pods that are kept running cannot have a deadline")
	}
}

// ValidateSelected checks that a workload would find the Pods that it makes.
func ValidateSelected(f check.Field, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector) {
	// A malformed selector is reported at its own field.
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		f.At("metadata", "labels").Invalid(template.Labels, "the selector does not match these labels")
	}
}

// ValidateAnnotations checks the annotations that mean something to the control plane.
func ValidateAnnotations(f check.Field, annotations map[string]string, spec *corev1.PodSpec) {
	if value, mirror := annotations[corev1.MirrorPodAnnotationKey]; mirror && spec.NodeName == "" {
		f.Key(corev1.MirrorPodAnnotationKey).Invalid(value, "a mirror Pod needs spec.nodeName")
	}
	if cost, ok := annotations[corev1.PodDeletionCost]; ok {
		f.Key(corev1.PodDeletionCost).Is(cost, content.IsDecimalInteger)
	}
}

func validateResourceClaims(f check.Field, claims []corev1.PodResourceClaim) {
	names := sets.New[string]()
	check.Each(f, claims, func(f check.Field, claim *corev1.PodResourceClaim) {
		f.At("name").Need(claim.Name, content.IsDNS1123Label)
		check.Unique(f.At("name"), names, claim.Name)
		if len(check.Members(claim)) != 1 {
			f.Invalid(claim, "needs exactly one of resourceClaimName and resourceClaimTemplateName")
		}
		f.At("resourceClaimName").IfSet(claim.ResourceClaimName, content.IsDNS1123Subdomain)
		f.At("resourceClaimTemplateName").IfSet(claim.ResourceClaimTemplateName, content.IsDNS1123Subdomain)
	})
}

func validateNetwork(f check.Field, spec *corev1.PodSpec) {
	f.At("hostname").May(spec.Hostname, content.IsDNS1123Label)
	f.At("subdomain").May(spec.Subdomain, content.IsDNS1123Label)
	check.Each(f.At("hostAliases"), spec.HostAliases, func(f check.Field, alias *corev1.HostAlias) {
		f.At("ip").IP(alias.IP)
		for i, name := range alias.Hostnames {
			f.At("hostnames").Index(i).Is(name, content.IsDNS1123Subdomain)
		}
	})

	check.NeedOneOf(f.At("dnsPolicy"), spec.DNSPolicy,
		corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	check.Opt(f.At("dnsConfig"), spec.DNSConfig, validateDNSConfig)
	switch {
	case spec.DNSPolicy != corev1.DNSNone:
	case spec.DNSConfig == nil:
		f.At("dnsConfig").Required("dnsPolicy None leaves the Pod no other DNS settings")
	case len(spec.DNSConfig.Nameservers) == 0:
		f.At("dnsConfig", "nameservers").Required("dnsPolicy None leaves the Pod no other name server")
	}
}

func validateDNSConfig(f check.Field, config *corev1.PodDNSConfig) {
	if len(config.Nameservers) > 3 {
		f.At("nameservers").Invalid(config.Nameservers, "at most 3 are allowed")
	}
	for i, server := range config.Nameservers {
		f.At("nameservers").Index(i).IP(server)
	}
	if len(config.Searches) > 32 || len(strings.Join(config.Searches, " ")) > 2048 {
		f.At("searches").Invalid(config.Searches, "at most 32 domains and 2048 characters are allowed")
	}
	for i, domain := range config.Searches {
		if domain != "." {
			f.At("searches").Index(i).Is(strings.TrimSuffix(domain, "."), validation.IsDNS1123SubdomainWithUnderscore)
		}
	}
	for i, option := range config.Options {
		f.At("options").Index(i).Need(option.Name)
	}
}

// ValidateReplicaCounts checks the status of a workload: no part of its Pods can outnumber the whole.
func ValidateReplicaCounts(f check.Field, replicas, ready, available int32, otherParts map[string]int32) {
	check.AtLeast(f.At("replicas"), &replicas, 0)
	check.Between(f.At("readyReplicas"), &ready, 0, max(replicas, 0))
	check.Between(f.At("availableReplicas"), &available, 0, max(min(ready, replicas), 0))
	for name, count := range check.Sorted(otherParts) {
		check.Between(f.At(name), &count, 0, max(replicas, 0))
	}
}
