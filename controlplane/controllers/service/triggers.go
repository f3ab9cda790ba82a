package service

import (
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
)

// serves reports whether the Service's class, if it has one, is this provider's.
func (c *Controller) serves(svc *v1.Service) bool {
	class := svc.Spec.LoadBalancerClass
	return class == nil || slices.Contains(c.traits.Classes, *class)
}

func (c *Controller) wantsLoadBalancer(svc *v1.Service) bool {
	return svc.Spec.Type == v1.ServiceTypeLoadBalancer && c.serves(svc) && svc.DeletionTimestamp == nil
}

func (c *Controller) needsCleanup(svc *v1.Service) bool {
	return (svc.DeletionTimestamp != nil || svc.Spec.Type != v1.ServiceTypeLoadBalancer) &&
		(slices.ContainsFunc(svc.Finalizers, c.ownsFinalizer) || markedFailing(svc))
}

func markedFailing(svc *v1.Service) bool {
	return meta.FindStatusCondition(svc.Status.Conditions, FailingCondition) != nil
}

func (c *Controller) ownsFinalizer(name string) bool {
	return name == Finalizer || slices.Contains(c.traits.Finalizers, name)
}

// edited reports whether anything changed that a load balancer depends on.
func (c *Controller) edited(old, svc *v1.Service) bool {
	lostFinalizer := slices.Contains(old.Finalizers, Finalizer) && !slices.Contains(svc.Finalizers, Finalizer)
	return lostFinalizer || old.UID != svc.UID || !maps.Equal(old.Annotations, svc.Annotations) ||
		!equality.Semantic.DeepEqual(balancerSpec(old), balancerSpec(svc))
}

// balancerSpec is the spec without the fields that only the cluster acts on.
func balancerSpec(svc *v1.Service) v1.ServiceSpec {
	spec := svc.Spec
	spec.Selector, spec.InternalTrafficPolicy, spec.AllocateLoadBalancerNodePorts = nil, nil, nil
	spec.PublishNotReadyAddresses, spec.TrafficDistribution = false, nil
	return spec
}

func paused(svc *v1.Service) bool { return switchedOn(svc.Annotations, PauseAnnotation) }

// switchedOn is true of a key with any value that does not read as false.
func switchedOn(values map[string]string, key string) bool {
	text, present := values[key]
	if !present {
		return false
	}
	on, err := strconv.ParseBool(text)
	return on || err != nil
}
