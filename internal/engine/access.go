package engine

import (
	"os"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/folder"
)

// CloudConfigFile is the name under which a cluster's cloud config is saved.
const CloudConfigFile = "cloud.conf"

// Publish writes into a folder what other processes need to use the cluster,
// and gives the environment that points them at it.
func (c *Cluster) Publish(dir *folder.Folder) (folder.Env, error) {
	access := c.Cloud.Access()
	if _, err := dir.Write(CloudConfigFile, access.Config); err != nil {
		return nil, err
	}
	var env folder.Env
	for _, variable := range slices.Concat(access.Env, c.fence(access.Env)) {
		value := variable.Value
		if variable.File != nil {
			var err error
			if value, err = dir.Write(variable.Value, variable.File); err != nil {
				return nil, err
			}
		}
		env = append(env, variable.Name+"="+value)
	}
	return dir.Publish(c.admin, env)
}

// fence keeps the SDKs of the clouds that are not simulated from finding real
// credentials, in the home folder or at the metadata address.
func (c *Cluster) fence(simulated []sim.EnvVar) []sim.EnvVar {
	covers := func(prefix string) bool {
		return slices.ContainsFunc(simulated, func(v sim.EnvVar) bool { return strings.HasPrefix(v.Name, prefix) })
	}
	var fence []sim.EnvVar
	if !covers("AWS_") {
		fence = append(fence,
			sim.EnvVar{Name: "AWS_CONFIG_FILE", Value: os.DevNull},
			sim.EnvVar{Name: "AWS_SHARED_CREDENTIALS_FILE", Value: os.DevNull},
			sim.EnvVar{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"},
			sim.EnvVar{Name: "AWS_ENDPOINT_URL", Value: c.cloudURL},
		)
	}
	if !covers("GCE_") {
		fence = append(fence,
			sim.EnvVar{Name: "GCE_METADATA_HOST", Value: strings.TrimPrefix(c.cloudURL, "http://")},
			sim.EnvVar{Name: "GOOGLE_APPLICATION_CREDENTIALS", Value: os.DevNull},
			sim.EnvVar{Name: "CLOUDSDK_CONFIG", Value: os.DevNull},
		)
	}
	return fence
}
