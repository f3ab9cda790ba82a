package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	// batchSize is more than one request of any known cloud can hold.
	batchSize = 1100
	callers   = 16
)

func instanceChecks() []Check {
	return []Check{
		{"Instances/ByProviderID", foundByProviderID},
		{"Instances/ByName", foundByName},
		{"Instances/Missing", missingIsNotFound},
		{"Instances/Foreign", foreignIsNotOurs},
		{"Instances/BadMembers", badMembersFailAlone},
		{"Instances/FailureIsNoProof", failureIsNoProof},
		{"Instances/OutageIsNoProof", outageIsNoProof},
		{"Instances/States", statesAreFresh},
		{"Instances/Cancellation", lookupIsCancelled},
		{"Instances/Concurrency", concurrentLookups},
		{"Zones/Topology", topologyIsComplete},
	}
}

func foreignNode() cloudprovider.Node {
	return cloudprovider.Node{Name: "conformance-foreign", ProviderID: "othercloud://region/machine-1"}
}

func (s *session) tryLookup(ctx context.Context, nodes ...cloudprovider.Node) ([]cloudprovider.InstanceResult, error) {
	results := s.Provider.Instances().Lookup(ctx, nodes)
	if len(results) != len(nodes) {
		return nil, fmt.Errorf("%d Nodes got %d results", len(nodes), len(results))
	}
	return results, nil
}

func (s *session) lookup(nodes ...cloudprovider.Node) []cloudprovider.InstanceResult {
	results, err := s.tryLookup(s.ctx, nodes...)
	s.must(err, "Lookup")
	return results
}

// compare says how a result differs from the running instance.
func (i Instance) compare(result cloudprovider.InstanceResult) error {
	found, address := result.Instance, v1.NodeAddress{Type: v1.NodeInternalIP, Address: i.InternalIP.String()}
	switch {
	case result.Err != nil:
		return fmt.Errorf("%s exists, but gave: %w", i.NodeName, result.Err)
	case found.ProviderID != i.ProviderID:
		return fmt.Errorf("%s has the provider ID %q, but gave %q", i.NodeName, i.ProviderID, found.ProviderID)
	case found.State != cloudprovider.InstanceRunning:
		return fmt.Errorf("%s is running, but gave another state", i.NodeName)
	case i.Zone != "" && found.Zone != i.Zone:
		return fmt.Errorf("%s is in the zone %q, but gave %q", i.NodeName, i.Zone, found.Zone)
	case i.InternalIP.IsValid() && !slices.Contains(found.Addresses, address):
		return fmt.Errorf("%s has the InternalIP %s, but gave %v", i.NodeName, i.InternalIP, found.Addresses)
	}
	return nil
}

// provesAbsence is true of a result that can get a Node deleted.
func provesAbsence(result cloudprovider.InstanceResult) bool {
	return errors.Is(result.Err, cloudprovider.InstanceNotFound) || (result.Err == nil && result.Instance.State == cloudprovider.InstanceDestroyed)
}

func (s *session) findAll(how string, nodeOf func(Instance) cloudprovider.Node) {
	var nodes []cloudprovider.Node
	for _, instance := range s.Instances {
		nodes = append(nodes, nodeOf(instance))
	}
	for i, result := range s.lookup(nodes...) {
		s.must(s.Instances[i].compare(result), "Lookup "+how)
	}
}

func foundByProviderID(s *session) {
	s.findAll("by provider ID", Instance.node)
	s.findAll("of a Node that is not named after its instance", func(instance Instance) cloudprovider.Node {
		node := instance.node()
		node.Name = "renamed-" + node.Name
		return node
	})
}

func foundByName(s *session) { s.findAll("by name", Instance.newNode) }

func missingIsNotFound(s *session) {
	s.needHook(s.Missing.ProviderID != "", "Missing")
	if result := s.lookup(s.Missing.node())[0]; !errors.Is(result.Err, cloudprovider.InstanceNotFound) {
		s.failf("Lookup of %s gave %+v, and should give InstanceNotFound", s.Missing.ProviderID, result)
	}
	if result := s.lookup(s.Missing.newNode())[0]; result.Err == nil {
		s.failf("no instance is named %s, but Lookup gave %+v", s.Missing.NodeName, result.Instance)
	}
}

func foreignIsNotOurs(s *session) {
	if result := s.lookup(foreignNode())[0]; !errors.Is(result.Err, cloudprovider.ErrNotOurs) || provesAbsence(result) {
		s.failf("Lookup of another provider's Node gave %+v, and should give ErrNotOurs", result)
	}
}

func badMembersFailAlone(s *session) {
	scheme, _, _ := strings.Cut(s.Instances[0].ProviderID, "://")
	bad := []cloudprovider.Node{foreignNode(), {Name: "conformance-empty", ProviderID: scheme + "://"}, {Name: "conformance-garbled", ProviderID: scheme + "://*/(a|b) c"}}
	if s.Missing.ProviderID != "" {
		bad = append(bad, s.Missing.node())
	}
	// Each good Node follows a bad one, and a crowd of strangers comes first.
	var batch []cloudprovider.Node
	for i := range batchSize {
		node := foreignNode()
		node.Name, node.ProviderID = fmt.Sprint(node.Name, i), fmt.Sprint(node.ProviderID, i)
		batch = append(batch, node)
	}
	good := map[int]Instance{}
	for i := range max(len(bad), len(s.Instances)) {
		instance := s.Instances[i%len(s.Instances)]
		batch = append(batch, bad[i%len(bad)], instance.node())
		good[len(batch)-1] = instance
	}
	for i, result := range s.lookup(batch...) {
		if instance, isGood := good[i]; isGood {
			s.must(instance.compare(result), "Lookup among bad Nodes")
		} else if result.Err == nil {
			s.failf("Lookup of the provider ID %q gave %+v, and should fail", batch[i].ProviderID, result.Instance)
		}
	}
}

// expectNoProof looks up every known instance in both ways.
func (s *session) expectNoProof(when string) {
	var nodes []cloudprovider.Node
	for _, instance := range s.Instances {
		nodes = append(nodes, instance.node(), instance.newNode())
	}
	for i, result := range s.lookup(nodes...) {
		if provesAbsence(result) {
			s.failf("%s, Lookup gave %+v for %s, which would delete the Node of a running instance", when, result, nodes[i].Name)
		}
	}
}

// failureIsNoProof also lets the first calls pass, for a provider that takes a
// partial answer for a whole one.
func failureIsNoProof(s *session) {
	s.needHook(s.Fail != nil, "Fail")
	for pass := range 4 {
		restore := s.disturb(s.Fail(pass))
		s.expectNoProof(fmt.Sprintf("when the cloud failed after %d calls", pass))
		restore()
	}
	s.findAll("once the cloud had recovered", Instance.node)
}

func outageIsNoProof(s *session) {
	s.needHook(s.LoseZone != nil, "LoseZone")
	zone := s.Instances[0].Zone
	s.disturb(s.LoseZone(zone))
	s.expectNoProof("during an outage of " + zone)
}

// statesAreFresh allows no time between a change and the answer, since a cached
// answer would be right in the end too.
func statesAreFresh(s *session) {
	s.needHook(s.SetState != nil, "SetState")
	instance := s.Instances[0]
	after := func(state cloudprovider.InstanceState) cloudprovider.InstanceResult {
		s.must(s.SetState(instance.NodeName, state), "the harness could not change an instance")
		return s.lookup(instance.node())[0]
	}
	s.findAll("at first", Instance.node)
	if result := after(cloudprovider.InstanceStopped); result.Err != nil || result.Instance.State != cloudprovider.InstanceStopped {
		s.failf("Lookup of a stopped instance gave %+v, and should give InstanceStopped", result)
	}
	s.must(instance.compare(after(cloudprovider.InstanceRunning)), "Lookup after a restart")
	if result := after(cloudprovider.InstanceDestroyed); !provesAbsence(result) {
		s.failf("Lookup of a destroyed instance gave %+v, and should give InstanceDestroyed or InstanceNotFound", result)
	}
}

func lookupIsCancelled(s *session) {
	err := s.interrupt("Lookup", func(ctx context.Context) error {
		results, err := s.tryLookup(ctx, s.Instances[0].node())
		if err != nil {
			return err
		}
		return results[0].Err
	})
	if errors.Is(err, cloudprovider.InstanceNotFound) {
		s.failf("a cancelled Lookup gave InstanceNotFound")
	}
	s.findAll("after one was cancelled", Instance.node)
}

// concurrentLookups has every other caller give up, which must not hurt the rest.
func concurrentLookups(s *session) {
	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	errs := loop.Each(callers, callers, func(i int) error {
		instance := s.Instances[i/2%len(s.Instances)]
		if i%2 == 0 {
			_, err := s.tryLookup(cancelled, instance.node())
			return err
		}
		results, err := s.tryLookup(s.ctx, instance.node())
		if err != nil {
			return err
		}
		return instance.compare(results[0])
	})
	s.must(errors.Join(errs...), "concurrent Lookups")
}

func topologyIsComplete(s *session) {
	var listed []cloudprovider.Zone
	zones, hasZones := s.Provider.Zones()
	if hasZones {
		var err error
		listed, err = zones.List(s.ctx)
		s.must(err, "list the zones")
	}
	for _, instance := range s.Instances {
		node := instance.newNode()
		node.ProviderID = instance.ProviderID
		result := s.lookup(node)[0]
		s.must(result.Err, "Lookup of "+node.Name)
		zone, region := result.Instance.Zone, result.Instance.Region
		if hasZones && zone != "" {
			i := slices.IndexFunc(listed, func(z cloudprovider.Zone) bool { return z.Name == zone })
			if i < 0 {
				s.failf("%s is in the zone %q, which is not among %v", node.Name, zone, listed)
			}
			region = listed[i].Region
		}
		if zone != "" && region == "" {
			s.failf("the zone %q of %s has no region", zone, node.Name)
		}
	}
}
