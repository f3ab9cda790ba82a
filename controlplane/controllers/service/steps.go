package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// steps are the writes of one operation, in their order: the Service is
// claimed, the cloud is changed, and the result is stored on the Service.
type steps struct {
	claim  func() edit
	cloud  *cloudprovider.Plan
	record func() edit
}

// edit is a write to the Service, which is left out if it changes nothing.
type edit struct {
	from, to *v1.Service
}

func (op *operation) planEnsure(ctx context.Context) (steps, error) {
	op.lb.planned = op.backends.current()
	plan, err := op.cloud.Plan(ctx, op.lb.latest, op.lb.planned.nodes)
	op.elsewhere = errors.Is(err, cloudprovider.ErrHandledElsewhere)
	switch {
	case op.elsewhere:
		plan = &cloudprovider.Plan{}
	case err != nil:
		return steps{}, err
	case plan.Status == nil:
		return steps{}, errors.New("the provider's plan has no status")
	}
	needed := append([]string{Finalizer}, plan.Finalizers...)
	return steps{
		claim: op.editing(func(svc *v1.Service) {
			for _, name := range needed {
				if !slices.Contains(svc.Finalizers, name) {
					svc.Finalizers = append(svc.Finalizers, name)
				}
			}
		}),
		cloud: plan,
		record: op.editing(func(svc *v1.Service) {
			meta.RemoveStatusCondition(&svc.Status.Conditions, FailingCondition)
			if !op.elsewhere {
				op.dropFinalizers(svc, needed)
				svc.Status.LoadBalancer = defaulted(plan.Status())
			}
		}),
	}, nil
}

func (op *operation) planCleanup(ctx context.Context) (steps, error) {
	plan, err := op.cloud.PlanDelete(ctx, op.lb.known)
	op.elsewhere = errors.Is(err, cloudprovider.ErrHandledElsewhere)
	if op.elsewhere {
		plan = &cloudprovider.Plan{}
	} else if err != nil {
		return steps{}, err
	}
	return steps{cloud: plan, record: op.editing(func(svc *v1.Service) {
		meta.RemoveStatusCondition(&svc.Status.Conditions, FailingCondition)
		op.dropFinalizers(svc, nil)
		if !op.elsewhere && op.serves(svc) {
			svc.Status.LoadBalancer = v1.LoadBalancerStatus{}
		}
	})}, nil
}

func (op *operation) dropFinalizers(svc *v1.Service, except []string) {
	svc.Finalizers = slices.DeleteFunc(svc.Finalizers, func(name string) bool {
		return op.ownsFinalizer(name) && !slices.Contains(except, name)
	})
}

// defaulted adds what the API server would, so that an unchanged status is seen as such.
func defaulted(status v1.LoadBalancerStatus) v1.LoadBalancerStatus {
	status = *status.DeepCopy()
	for i := range status.Ingress {
		if ingress := &status.Ingress[i]; ingress.IP != "" && ingress.IPMode == nil {
			ingress.IPMode = new(v1.LoadBalancerIPModeVIP)
		}
	}
	return status
}

// editing defers a change to the Service until it is known what it starts from.
func (op *operation) editing(change func(*v1.Service)) func() edit {
	return func() edit {
		e := edit{from: op.lb.latest, to: op.lb.latest.DeepCopy()}
		change(e.to)
		return e
	}
}

// details lists what differs.
func (e edit) details() []string {
	var details []string
	for _, name := range e.to.Finalizers {
		if !slices.Contains(e.from.Finalizers, name) {
			details = append(details, "add finalizer "+name)
		}
	}
	for _, name := range e.from.Finalizers {
		if !slices.Contains(e.to.Finalizers, name) {
			details = append(details, "remove finalizer "+name)
		}
	}
	if from, to := e.from.Status.LoadBalancer, e.to.Status.LoadBalancer; !equality.Semantic.DeepEqual(from, to) {
		details = append(details, fmt.Sprintf("address %s -> %s", Addresses(from), Addresses(to)))
	}
	if !equality.Semantic.DeepEqual(e.from.Status.Conditions, e.to.Status.Conditions) {
		details = append(details, "condition "+FailingCondition)
	}
	return details
}

// Addresses gives the hostnames and IPs of a status.
func Addresses(status v1.LoadBalancerStatus) []string {
	var addresses []string
	for _, ingress := range status.Ingress {
		addresses = append(addresses, ingress.IP, ingress.Hostname)
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}

// store writes an edit. Finalizers go through the status subresource too,
// because stock roles allow nothing else.
func (op *operation) store(ctx context.Context, e edit) error {
	if op.gone || len(e.details()) == 0 {
		return nil
	}
	// With the UID in the patch, it fails on a namesake.
	before, fromErr := encodeStored(e.from, "")
	after, toErr := encodeStored(e.to, e.to.UID)
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, v1.Service{})
	if err := errors.Join(fromErr, toErr, err); err != nil {
		return fmt.Errorf("encode a patch: %w", err)
	}
	written, err := op.env.Client.CoreV1().Services(e.to.Namespace).Patch(ctx, e.to.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("update the Service: %w", err)
	}
	op.lb.see(written)
	return nil
}

// encodeStored gives the fields that an edit may change. It spells out empty
// lists: a patch that drops a list also drops what others have added meanwhile.
func encodeStored(svc *v1.Service, uid types.UID) ([]byte, error) {
	var stored struct {
		Metadata struct {
			UID        types.UID `json:"uid,omitempty"`
			Finalizers []string  `json:"finalizers"`
		} `json:"metadata"`
		Status struct {
			LoadBalancer v1.LoadBalancerStatus `json:"loadBalancer"`
			Conditions   []metav1.Condition    `json:"conditions"`
		} `json:"status"`
	}
	stored.Metadata.UID, stored.Metadata.Finalizers = uid, append([]string{}, svc.Finalizers...)
	stored.Status.LoadBalancer, stored.Status.Conditions = svc.Status.LoadBalancer, append([]metav1.Condition{}, svc.Status.Conditions...)
	return json.Marshal(stored)
}

// writes reports whether an ensure changes anything.
func (s steps) writes() bool {
	return len(s.cloud.Changes()) > 0 || len(s.claim().details()) > 0 || len(s.record().details()) > 0
}

// describe gives the steps as one plan to be read, not applied.
func (s steps) describe() *cloudprovider.Plan {
	all := &cloudprovider.Plan{}
	if s.cloud == nil {
		return all
	}
	addEdit := func(e edit, details []string) {
		if len(details) > 0 {
			all.Add(cloudprovider.Change{Verb: cloudprovider.Update, Resource: "Service " + e.from.Namespace + "/" + e.from.Name, Detail: strings.Join(details, ", ")})
		}
	}
	if s.claim != nil {
		addEdit(s.claim(), s.claim().details())
	}
	for _, change := range s.cloud.Changes() {
		all.Add(*change)
	}
	record := s.record()
	if s.claim != nil && len(s.cloud.Changes()) > 0 && len(Addresses(record.to.Status.LoadBalancer)) == 0 {
		record.to.Status.LoadBalancer.Ingress = []v1.LoadBalancerIngress{{Hostname: "to be assigned"}}
	}
	addEdit(record, record.details())
	for _, warning := range s.cloud.Warnings() {
		all.Warn(warning.Reason, "%s", warning.Message)
	}
	return all
}
