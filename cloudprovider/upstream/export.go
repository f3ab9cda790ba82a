package upstream

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	k8scloud "k8s.io/cloud-provider"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// ExportOptions are for a program that starts upstream's controllers itself.
// Under upstream's command, use [ExportConfigured].
type ExportOptions struct {
	// Name is the value of --cloud-provider, and ClusterName of --cluster-name.
	Name, ClusterName string
	// File is the content of --cloud-config, and FileName names it in errors.
	File     []byte
	FileName string
	// Clients is required.
	Clients k8scloud.ControllerClientBuilder
	// Clock is by default the real one.
	Clock clock.WithTickerAndDelayedExecution
}

// Export makes an Isobar provider that lasts as long as ctx, and gives it
// upstream's interface. The result is an InformerUser, and needs SetInformers
// to be called, as upstream's controller manager does.
//
// Upstream's controllers keep none of Isobar's promises: they delete a Node at
// the first InstanceNotFound, and audit nothing.
func Export(ctx context.Context, factory cloudprovider.Factory, opts ExportOptions) (k8scloud.Interface, error) {
	if opts.Clients == nil {
		return nil, errors.New("ExportOptions.Clients is not set")
	}
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	cloud, err := factory(ctx, cloudprovider.Config{
		File: opts.File, FileName: opts.FileName, ClusterName: opts.ClusterName,
		Client: opts.Clients.Client, ClientConfig: opts.Clients.Config, Clock: opts.Clock, ObserveCall: func(cloudprovider.Call) {},
	})
	if err != nil {
		return nil, exportError(err)
	}
	e := &exported{name: opts.Name, cloud: cloud}
	if balancers, ok := cloud.LoadBalancers(); ok {
		if e.balancers, err = newExportedBalancers(ctx, balancers, opts); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// exported is an Isobar provider behind upstream's interface.
type exported struct {
	name      string
	cloud     cloudprovider.Interface
	balancers *exportedBalancers
	nodes     corelisters.NodeLister
}

func (e *exported) Initialize(k8scloud.ControllerClientBuilder, <-chan struct{}) {}

func (e *exported) SetInformers(factory informers.SharedInformerFactory) {
	e.nodes = factory.Core().V1().Nodes().Lister()
}

func (e *exported) ProviderName() string                  { return e.name }
func (e *exported) HasClusterID() bool                    { return true }
func (e *exported) Clusters() (k8scloud.Clusters, bool)   { return nil, false }
func (e *exported) Zones() (k8scloud.Zones, bool)         { return nil, false }
func (e *exported) Instances() (k8scloud.Instances, bool) { return nil, false }
func (e *exported) InstancesV2() (k8scloud.InstancesV2, bool) {
	return exportedInstances{e.cloud}, true
}
func (e *exported) LoadBalancer() (k8scloud.LoadBalancer, bool) {
	return e.balancers, e.balancers != nil
}

func (e *exported) Routes() (k8scloud.Routes, bool) {
	routes, ok := e.cloud.Routes()
	return exportedRoutes{e, routes}, ok
}

// describe sorts by name, as backends must be.
func describe(nodes []*v1.Node) []cloudprovider.Node {
	described := make([]cloudprovider.Node, len(nodes))
	for i, node := range nodes {
		described[i] = cloudprovider.NodeOf(node)
	}
	slices.SortFunc(described, func(a, b cloudprovider.Node) int { return cmp.Compare(a.Name, b.Name) })
	return described
}
