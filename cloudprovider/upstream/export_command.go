package upstream

import (
	"context"
	"fmt"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	k8scloud "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/controller-manager/pkg/clientbuilder"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// ExportConfigured is [Export] for the InitCloudFunc of upstream's controller
// manager command. It takes the options from that command's flags, and reads
// --cloud-config.
func ExportConfigured(ctx context.Context, factory cloudprovider.Factory, completed *config.CompletedConfig) (k8scloud.Interface, error) {
	flags := completed.ComponentConfig.KubeCloudShared
	opts := ExportOptions{
		Name: flags.CloudProvider.Name, ClusterName: flags.ClusterName, FileName: flags.CloudProvider.CloudConfigFile,
		Clients: managerClients{completed.ClientBuilder, clientbuilder.SimpleControllerClientBuilder{ClientConfig: completed.Kubeconfig}},
	}
	if opts.FileName != "" {
		var err error
		if opts.File, err = os.ReadFile(opts.FileName); err != nil {
			return nil, fmt.Errorf("read --cloud-config: %w", err)
		}
	}
	return Export(ctx, factory, opts)
}

// managerClients gives the manager's own identity for the name "", which
// upstream's builder takes for a ServiceAccount under per-controller credentials.
type managerClients struct {
	k8scloud.ControllerClientBuilder
	own k8scloud.ControllerClientBuilder
}

func (m managerClients) builderFor(name string) k8scloud.ControllerClientBuilder {
	if name == "" {
		return m.own
	}
	return m.ControllerClientBuilder
}

func (m managerClients) Config(name string) (*rest.Config, error) {
	return m.builderFor(name).Config(name)
}

func (m managerClients) Client(name string) (kubernetes.Interface, error) {
	return m.builderFor(name).Client(name)
}
