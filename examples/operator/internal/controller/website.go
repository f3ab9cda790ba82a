// Package controller runs a Deployment and a load balancer for each Website.
package controller

import (
	"cmp"
	"context"
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	websitev1 "example.com/operator/api/v1"
)

// Reconciler keeps what a Website asks for.
type Reconciler struct{ client.Client }

// Setup adds the controller and its webhook to a manager.
func Setup(mgr ctrl.Manager) error {
	return errors.Join(
		ctrl.NewControllerManagedBy(mgr).For(&websitev1.Website{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).Complete(Reconciler{mgr.GetClient()}),
		ctrl.NewWebhookManagedBy(mgr, &websitev1.Website{}).WithValidator(validator{}).Complete(),
	)
}

// Reconcile applies the Deployment and the Service, and reports the address.
func (r Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var site websitev1.Website
	if err := r.Get(ctx, request.NamespacedName, &site); err != nil || site.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	labels := map[string]string{"example.com/website": site.Name}
	owner := metaapply.OwnerReference().WithAPIVersion("example.com/v1").WithKind("Website").WithName(site.Name).WithUID(site.UID).WithController(true)
	deployment := appsapply.Deployment(site.Name, site.Namespace).WithOwnerReferences(owner).WithSpec(appsapply.DeploymentSpec().
		WithReplicas(2).WithSelector(metaapply.LabelSelector().WithMatchLabels(labels)).
		WithTemplate(coreapply.PodTemplateSpec().WithLabels(labels).WithSpec(coreapply.PodSpec().
			WithContainers(coreapply.Container().WithName("web").WithImage(site.Spec.Image)))))
	service := coreapply.Service(site.Name, site.Namespace).WithOwnerReferences(owner).WithSpec(coreapply.ServiceSpec().
		WithType(corev1.ServiceTypeLoadBalancer).WithSelector(labels).WithPorts(coreapply.ServicePort().WithPort(80)))

	manager := client.FieldOwner("website")
	if err := errors.Join(r.Apply(ctx, deployment, manager, client.ForceOwnership), r.Apply(ctx, service, manager, client.ForceOwnership)); err != nil {
		return ctrl.Result{}, err
	}
	var stored corev1.Service
	if err := r.Get(ctx, request.NamespacedName, &stored); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	site.Status.Address = ""
	for _, ingress := range stored.Status.LoadBalancer.Ingress {
		site.Status.Address = cmp.Or(ingress.Hostname, ingress.IP)
	}
	return ctrl.Result{}, r.Status().Update(ctx, &site)
}

type validator struct{}

func (validator) ValidateCreate(_ context.Context, site *websitev1.Website) (admission.Warnings, error) {
	if strings.HasSuffix(site.Spec.Image, ":latest") {
		return nil, errors.New("pin the image to a version")
	}
	return nil, nil
}

func (v validator) ValidateUpdate(ctx context.Context, _, site *websitev1.Website) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, site)
}

func (validator) ValidateDelete(context.Context, *websitev1.Website) (admission.Warnings, error) {
	return nil, nil
}
