package main

import (
	"fmt"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func driverNamed(name string) (sim.Driver, error) {
	switch strings.ToLower(name) {
	case "fake":
		return fakecloud.Cloud(), nil
	case "aws":
		return aws.Cloud(), nil
	case "gce":
		return gce.Cloud(), nil
	default:
		return nil, fmt.Errorf("no cloud %q; the clouds are fake, aws and gce", name)
	}
}
