package rest

import (
	"slices"
	"time"

	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// RateGroup is a group of methods that share a rate quota in each project.
type RateGroup string

// The groups. Zonal requests count towards their region.
const (
	GlobalReads    RateGroup = "global reads"
	GlobalWrites   RateGroup = "global writes"
	RegionalReads  RateGroup = "regional reads"
	RegionalWrites RateGroup = "regional writes"
	Lists          RateGroup = "lists"
	OperationReads RateGroup = "operation reads"
)

// realisticRate is each group's requests per minute: the lowest default that
// Google has documented for reads and writes.
const realisticRate = 1500

func groupOf(method *compute.Method) RateGroup {
	regional := method.Route.Scope == compute.Regional || method.Route.Scope == compute.Zonal
	switch {
	case method.Class == compute.List:
		return Lists
	case method.Class == compute.Poll:
		return OperationReads
	case method.Class == compute.Write && regional:
		return RegionalWrites
	case method.Class == compute.Write:
		return GlobalWrites
	case regional:
		return RegionalReads
	}
	return GlobalReads
}

func latencyOf(class compute.Class) time.Duration {
	switch class {
	case compute.Write:
		return 300 * time.Millisecond
	case compute.List:
		return 150 * time.Millisecond
	default:
		return 60 * time.Millisecond
	}
}

// declare gives each method its latency and its group's quota.
func declare(world sim.World, methods []compute.Method, rates map[RateGroup]int, networkProject string) {
	type quota struct {
		project string
		group   RateGroup
	}
	windows := map[quota]sim.Limit{}
	for _, method := range methods {
		declared := sim.Method{Name: method.Name, Write: method.Class == compute.Write}
		key := quota{compute.Project, groupOf(&method)}
		if slices.Contains([]string{"firewalls", "routes", "networks", "subnetworks"}, method.Route.Collection) {
			key.project = networkProject
		}
		rate, limited := rates[key.group]
		if world.Realistic {
			declared.Latency = latencyOf(method.Class)
			if !limited {
				rate, limited = realisticRate, true
			}
		}
		if limited {
			if windows[key] == nil {
				windows[key] = sim.FixedWindow(rate, time.Minute)
			}
			declared.Limits = []sim.Limit{windows[key]}
		}
		world.Calls.Declare(declared)
	}
}
