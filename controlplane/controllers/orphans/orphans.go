// Package orphans finds load balancers whose Service is unknown. The controller
// only reports them: they are deleted on an operator's command alone.
package orphans

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const deleteTimeout = 10 * time.Minute

// Orphan is a load balancer that was made for no Service that exists.
type Orphan struct {
	cloudprovider.LoadBalancer
	// Kept says why it must not be deleted, and is empty if it may be.
	Kept string
}

// Survey is the result of a search.
type Survey struct {
	Orphans []Orphan
	// Matched counts the load balancers that do have a Service. When there is
	// none, the Services may be those of another cluster.
	Matched int
}

// Services gives all the Services of a cluster.
type Services func(context.Context) ([]*v1.Service, error)

// ServicesOf asks the API server, and so is never behind as a cache can be.
func ServicesOf(client kubernetes.Interface) Services {
	return func(ctx context.Context) ([]*v1.Service, error) {
		list, err := client.CoreV1().Services("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		services := make([]*v1.Service, len(list.Items))
		for i := range list.Items {
			services[i] = &list.Items[i]
		}
		return services, nil
	}
}

// Find lists the cloud, and only then the Services: a load balancer is younger
// than its Service, so one that is being made is never taken for an orphan.
func Find(ctx context.Context, lister cloudprovider.LoadBalancerLister, services Services) (Survey, error) {
	listed, err := lister.List(ctx)
	if err != nil {
		return Survey{}, fmt.Errorf("list load balancers: %w", err)
	}
	all, err := services(ctx)
	if err != nil {
		return Survey{}, fmt.Errorf("list Services: %w", err)
	}
	names, users := sets.New[string](), map[string]string{}
	for _, svc := range all {
		names.Insert(cloudprovider.LoadBalancerName(svc))
		for _, address := range service.Addresses(svc.Status.LoadBalancer) {
			users[address] = svc.Namespace + "/" + svc.Name
		}
	}
	var survey Survey
	for _, lb := range listed {
		orphan := Orphan{LoadBalancer: lb}
		switch user, used := users[lb.Address]; {
		case names.Has(lb.Name):
			survey.Matched++
			continue
		case used:
			orphan.Kept = "the status of Service " + user + " names it"
		case !lb.Owned:
			orphan.Kept = "it is not proven to be this cluster's"
		}
		survey.Orphans = append(survey.Orphans, orphan)
	}
	return survey, nil
}

// Delete removes an orphan and all its parts, unless it is to be kept. It waits
// while the cloud asks for time, because nothing else would finish the job.
func Delete(ctx context.Context, clock clock.Clock, lister cloudprovider.LoadBalancerLister, orphan Orphan) error {
	if orphan.Kept != "" {
		return errors.New(orphan.Kept)
	}
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	for {
		plan, err := lister.PlanDeleteListed(ctx, orphan.LoadBalancer)
		if err == nil {
			err = plan.Apply(ctx)
		}
		if delay, again := cloudprovider.RetryAfter(err); !again || loop.Sleep(ctx, clock, delay) != nil {
			return err
		}
	}
}
