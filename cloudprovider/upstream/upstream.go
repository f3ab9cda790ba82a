// Package upstream adapts between package cloudprovider and k8s.io/cloud-provider.
//
// [Import] and [Register] run an upstream provider under Isobar's controllers.
// [Export] and [ExportConfigured] run an Isobar provider under upstream's.
//
// Errors keep their meaning in both directions:
//
//	cloudprovider         k8s.io/cloud-provider
//	InstanceNotFound      InstanceNotFound, or InstanceExists giving false
//	ErrHandledElsewhere   ImplementedElsewhere, or nil metadata
//	Pending, Throttled    api.RetryError
package upstream

import (
	"errors"
	"fmt"

	k8scloud "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// importError adds the mark that tells Isobar's controllers what to do next.
func importError(err error) error {
	if retry, ok := errors.AsType[*api.RetryError](err); ok {
		return cloudprovider.Pending(retry.RetryAfter(), err)
	}
	if errors.Is(err, k8scloud.ImplementedElsewhere) {
		return cloudprovider.Refused(fmt.Errorf("%w: %w", cloudprovider.ErrHandledElsewhere, err))
	}
	return err
}

// exportError gives the sentinels bare, because upstream compares them with ==.
func exportError(err error) error {
	switch {
	case errors.Is(err, cloudprovider.ErrHandledElsewhere):
		return k8scloud.ImplementedElsewhere
	case errors.Is(err, cloudprovider.InstanceNotFound):
		return k8scloud.InstanceNotFound
	}
	if remedy := cloudprovider.Remedy(err); remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	if delay, asked := cloudprovider.RetryAfter(err); asked {
		return api.NewRetryError(err.Error(), delay)
	}
	return err
}
