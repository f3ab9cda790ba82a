// Acme-upstream-manager runs the Acme provider under the controller manager of
// k8s.io/cloud-provider, in place of Isobar's.
package main

import (
	"context"
	"os"

	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"example.com/provider/acme"
)

func main() {
	ctx := context.Background()
	settings, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		klog.Exit(err)
	}
	newCloud := func(completed *config.CompletedConfig) cloudprovider.Interface {
		cloud, err := upstream.ExportConfigured(ctx, acme.New, completed)
		if err != nil {
			klog.Exit(err)
		}
		return cloud
	}
	os.Exit(cli.Run(app.NewCloudControllerManagerCommand(
		settings, newCloud, app.DefaultInitFuncConstructors, names.CCMControllerAliases(), flag.NamedFlagSets{}, ctx.Done())))
}
