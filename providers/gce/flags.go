package gce

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const sourceRangesFlag = "cloud-provider-gce-lb-src-cidrs"

func init() {
	cloudprovider.Register(cloudprovider.Provider{Name: Name, Setup: setup})
}

func setup(flags *pflag.FlagSet) cloudprovider.Factory {
	var opts Options
	flags.BoolVar(&opts.MultiProject, "enable-multi-project", false,
		"GCE: look each Node up in the project of its provider ID.")
	flags.BoolVar(&opts.RBSDefault, "enable-rbs-default-l4-netlb", false,
		"GCE: leave new external Services to ingress-gce.")
	flags.BoolVar(&opts.ResourceAnnotations, "enable-l4-lb-annotations", false,
		"GCE: name each Service's target pool or backend service in an annotation.")
	flags.Bool("enable-l4-ilb-fine-grained-lock", false,
		"GCE: has no effect, because locks are always per shared resource.")
	sourceRanges := flags.StringSlice(sourceRangesFlag, nil,
		"GCE: the IPv4 ranges that health checks come from, in place of Google's.")

	// These are known only to be refused with a reason.
	unsupported := []string{"enable-l4-deny-firewall", "enable-l4-deny-firewall-rollback-cleanup", "enable-gke-tenant-controller"}
	for _, name := range unsupported {
		flags.Bool(name, false, "GCE: not supported, and refused if true.")
	}

	return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		for _, name := range unsupported {
			if set, _ := flags.GetBool(name); set {
				return nil, cloudprovider.WithRemedy(fmt.Errorf("--%s is not supported", name), "remove the flag; docs/gce.md says what changes")
			}
		}
		opts := opts
		for _, text := range *sourceRanges {
			prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
			if err != nil || !prefix.Addr().Is4() {
				return nil, cloudprovider.WithRemedy(fmt.Errorf("--%s: %q is not an IPv4 range", sourceRangesFlag, text),
					"list ranges such as 35.191.0.0/16, with commas between them")
			}
			opts.HealthCheckSourceRanges = append(opts.HealthCheckSourceRanges, prefix)
		}
		return New(ctx, cfg, opts)
	}
}
