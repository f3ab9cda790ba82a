// Command cloud-provider-gcp is upstream's controller manager with upstream's GCE
// provider, both unchanged. Upstream's own command cannot be installed as a
// module, because its go.mod has replace lines.
package main

import (
	"os"

	"k8s.io/apimachinery/pkg/util/wait"
	cloudprovider "k8s.io/cloud-provider"
	_ "k8s.io/cloud-provider-gcp/providers/gce"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"
)

func main() {
	settings, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		klog.Exit(err)
	}
	// This version listens for webhooks on every interface even though it has
	// none, and refuses the port 0 for them together with --secure-port=0.
	settings.WebhookServing = nil
	os.Exit(cli.Run(app.NewCloudControllerManagerCommand(
		settings, newCloud, app.DefaultInitFuncConstructors, names.CCMControllerAliases(), flag.NamedFlagSets{}, wait.NeverStop)))
}

func newCloud(completed *config.CompletedConfig) cloudprovider.Interface {
	flags := completed.ComponentConfig.KubeCloudShared.CloudProvider
	cloud, err := cloudprovider.InitCloudProvider(flags.Name, flags.CloudConfigFile)
	if err != nil {
		klog.Exit(err)
	}
	return cloud
}
