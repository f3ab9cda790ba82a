package lb

import (
	"fmt"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// The finalizers of ingress-gce's own load balancers.
const (
	theirExternalV2 = "gke.networking.io/l4-netlb-v2"
	theirExternalV3 = "gke.networking.io/l4-netlb-v3"
	theirInternal   = "gke.networking.io/l4-ilb-v2"
)

var errLeftToIngressGCE = fmt.Errorf("the Service is ingress-gce's: %w", cloudprovider.ErrHandledElsewhere)

// leftToOthers reports whether a Service of this scheme, whose first rule may
// exist, is ingress-gce's to serve.
func (p *Planner) leftToOthers(svc *v1.Service, scheme spec.Scheme, rule *pb.ForwardingRule) bool {
	switch {
	case svc.Spec.LoadBalancerClass != nil, hasFinalizer(svc, scheme.Finalizer()):
		return false
	case scheme == spec.External:
		return p.options.LeaveExternal || annotation.RBS(svc) || isTheirs(rule) ||
			hasFinalizer(svc, theirExternalV2) || hasFinalizer(svc, theirExternalV3)
	default:
		return (rule == nil || schemeOf(rule) != spec.Internal) && (p.options.LeaveInternal || hasFinalizer(svc, theirInternal))
	}
}

// isTheirs knows ingress-gce's external rule, which has the same name as ours.
func isTheirs(rule *pb.ForwardingRule) bool {
	return rule.GetBackendService() != "" && schemeOf(rule) == spec.External
}

// mayHave reports whether anything suggests that there are parts of a scheme.
// The finalizer does until a plan has deleted them all.
func (j *job) mayHave(svc *v1.Service, scheme spec.Scheme) bool {
	for _, rule := range j.HaveRules {
		if schemeOf(rule) == scheme && !isTheirs(rule) {
			return true
		}
	}
	return hasFinalizer(svc, scheme.Finalizer())
}

func hasFinalizer(svc *v1.Service, finalizer string) bool {
	return slices.Contains(svc.Finalizers, finalizer)
}
