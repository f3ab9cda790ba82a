package service

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// allocator gives each Service its cluster IP and node ports.
type allocator struct {
	ledger
	cidr           netip.Prefix
	ips, nodePorts pool
}

func newAllocator(env *registry.Env, services *registry.Store[*corev1.Service]) (*allocator, error) {
	cidr := env.ServiceCIDR.Masked()
	if !cidr.IsValid() || cidr.Addr().BitLen()-cidr.Bits() < 2 {
		return nil, fmt.Errorf("the Service range %s must hold at least 4 addresses", env.ServiceCIDR)
	}
	return &allocator{
		ledger: ledger{claims: registry.StoreOf[*claim](env), services: services},
		cidr:   cidr, ips: ipPool(cidr), nodePorts: nodePortPool(),
	}, nil
}

// attempt is one try at writing a Service: its next state, and the claims that it takes and gives up.
type attempt struct {
	*allocator
	service *corev1.Service
	// old is empty for a new Service.
	old    *corev1.Service
	dryRun bool

	taken, dropped []*claim
}

// allocate completes the Service, claiming every value that it did not have before.
func (a *attempt) allocate(ctx context.Context) error {
	spec := &a.service.Spec
	if spec.ClusterIP != "" {
		fill.Empty(&spec.ClusterIPs, spec.ClusterIP)
	}
	shed(spec, &a.old.Spec)
	if hasClusterIP(spec) {
		if err := a.allocateIP(ctx, spec); err != nil {
			return err
		}
	}
	if mayHaveNodePorts(spec) {
		if err := a.allocateNodePorts(ctx, spec); err != nil {
			return err
		}
	}
	if hasHealthCheck(spec) && !hasHealthCheck(&a.old.Spec) {
		if err := a.nodePort(ctx, field.NewPath("spec", "healthCheckNodePort"), &spec.HealthCheckNodePort); err != nil {
			return err
		}
	}
	if a.dryRun {
		return nil
	}
	var err error
	a.dropped, err = a.heldBy(ctx, a.old, valuesOf(&a.old.Spec).Difference(valuesOf(spec)))
	return err
}

func (a *attempt) allocateIP(ctx context.Context, spec *corev1.ServiceSpec) error {
	faults := check.Run(func(f check.Field) {
		if validateAddressing(f.At("spec"), spec); !f.Failed() {
			chooseFamilies(f.At("spec"), spec, familyOf(a.cidr.String()))
		}
	})
	switch {
	case len(faults) > 0:
		return a.invalid(faults...)
	case isHeadless(spec), a.old.Spec.ClusterIP != "": // Validation refuses a change of IP.
		return nil
	case spec.ClusterIP == "":
		ip, err := a.choose(ctx, a.ips)
		spec.ClusterIP, spec.ClusterIPs = ip, []string{ip}
		return err
	}
	path := field.NewPath("spec", "clusterIPs")
	ip, err := netip.ParseAddr(spec.ClusterIP)
	if err != nil || !a.cidr.Contains(ip) || ip == a.cidr.Addr() || !a.cidr.Contains(ip.Next()) {
		return a.invalid(field.Invalid(path, spec.ClusterIPs, "must be a host address in "+a.cidr.String()))
	}
	return a.demand(ctx, path, ip.String())
}

func (a *attempt) allocateNodePorts(ctx context.Context, spec *corev1.ServiceSpec) error {
	held := sets.New[int32]()
	if mayHaveNodePorts(&a.old.Spec) {
		held = nodePortsOf(&a.old.Spec)
	}
	path := func(i int) *field.Path { return field.NewPath("spec", "ports").Index(i).Child("nodePort") }
	// In a new Service, one port under two protocols gets one node port.
	isNew, shared := a.old.UID == "", map[int32]int32{}

	// Ports that were asked for go first, so that a chosen one cannot take their place.
	for i, port := range spec.Ports {
		if port.NodePort != 0 && (!held.Has(port.NodePort) || isNew && shared[port.Port] != port.NodePort) {
			if err := a.nodePort(ctx, path(i), &port.NodePort); err != nil {
				return err
			}
			held.Insert(port.NodePort)
			fill.Key(&shared, port.Port, port.NodePort)
		}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.NodePort != 0 || !getsNodePorts(spec) {
			continue
		}
		if twin, ok := shared[port.Port]; ok && isNew {
			port.NodePort = twin
		} else if err := a.nodePort(ctx, path(i), &port.NodePort); err != nil {
			return err
		}
		shared[port.Port] = port.NodePort
	}
	return nil
}

// nodePort claims the port that was asked for, or chooses one for zero.
func (a *attempt) nodePort(ctx context.Context, path *field.Path, port *int32) error {
	if *port == 0 {
		value, err := a.choose(ctx, a.nodePorts)
		*port = intstr.Parse(value).IntVal
		return err
	}
	if *port < firstNodePort || *port > lastNodePort {
		return a.invalid(field.Invalid(path, *port, validation.InclusiveRangeError(firstNodePort, lastNodePort)))
	}
	return a.demand(ctx, path, strconv.Itoa(int(*port)))
}

func (a *attempt) choose(ctx context.Context, from pool) (string, error) {
	// A dry run leaves no claims to keep its own choices apart.
	own := valuesOf(&a.service.Spec)
	return from.choose(ctx, a.ledger, func(value string) error {
		if own.Has(value) {
			return errTaken
		}
		return a.reserve(ctx, value)
	})
}

// demand claims a value that the client asked for.
func (a *attempt) demand(ctx context.Context, path *field.Path, value string) error {
	err := a.reserve(ctx, value)
	if errors.Is(err, errTaken) {
		return a.invalid(field.Invalid(path, value, "is already allocated"))
	}
	return err
}

func (a *attempt) reserve(ctx context.Context, value string) error {
	if a.dryRun {
		_, err := a.vacancy(ctx, value)
		return err
	}
	made, err := a.take(ctx, value, a.service)
	if err == nil {
		a.taken = append(a.taken, made)
	}
	return err
}

func (a *attempt) invalid(faults ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, a.service.Name, faults)
}
