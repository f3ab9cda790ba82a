// Acme-cloud-controller-manager is Isobar's controller manager for the Acme cloud.
package main

import (
	"github.com/isobar-k8s/isobar/controlplane/manager/command"

	_ "example.com/provider/acme"
)

func main() { command.Main() }
