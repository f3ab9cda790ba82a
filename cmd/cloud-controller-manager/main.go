// Cloud-controller-manager keeps a Kubernetes cluster's Nodes, load balancers
// and routes in step with AWS, GCE or the fake cloud.
package main

import (
	"github.com/isobar-k8s/isobar/controlplane/manager/command"
	_ "github.com/isobar-k8s/isobar/fake"
	_ "github.com/isobar-k8s/isobar/providers/aws"
	_ "github.com/isobar-k8s/isobar/providers/gce"
)

func main() { command.Main() }
