package elb

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var healthTarget = regexp.MustCompile(`^(?i:(TCP|SSL|HTTP|HTTPS)):(\d{1,5})(/\S*)?$`)

type healthCheck struct {
	Target             string `query:"required"`
	Interval           int32
	Timeout            int32
	UnhealthyThreshold int32
	HealthyThreshold   int32
}

func defaultHealthCheck(port int32) healthCheck {
	return healthCheck{Target: fmt.Sprintf("TCP:%d", port), Interval: 30, Timeout: 5, UnhealthyThreshold: 2, HealthyThreshold: 10}
}

// probe is false unless the target has a path just when its protocol needs one.
func (h healthCheck) probe() (sim.Probe, bool) {
	parts := healthTarget.FindStringSubmatch(h.Target)
	if parts == nil {
		return sim.Probe{}, false
	}
	port, err := strconv.ParseUint(parts[2], 10, 16)
	isHTTP := plain(strings.ToUpper(parts[1])) == "HTTP"
	return sim.Probe{Port: int32(port), Path: parts[3]}, err == nil && port > 0 && isHTTP == (parts[3] != "")
}

type healthCheckBody struct {
	HealthCheck healthCheck `query:"required"`
}

type healthCheckInput struct {
	named
	healthCheckBody
}

func (s *Service) configureHealthCheck(b *balancer, in *healthCheckInput) (*healthCheckBody, error) {
	check := in.HealthCheck
	if _, valid := check.probe(); !valid {
		return nil, balancing.Invalid("The health check target '%s' is not TCP:port, SSL:port, HTTP:port/path or HTTPS:port/path", check.Target)
	}
	if err := cmp.Or(
		balancing.CheckRange("healthCheck.interval", &check.Interval, 5, 300),
		balancing.CheckRange("healthCheck.timeout", &check.Timeout, 2, min(60, check.Interval-1)),
		balancing.CheckRange("healthCheck.healthyThreshold", &check.HealthyThreshold, 2, 10),
		balancing.CheckRange("healthCheck.unhealthyThreshold", &check.UnhealthyThreshold, 2, 10),
	); err != nil {
		return nil, err
	}
	b.healthCheck = check
	return &in.healthCheckBody, nil
}

type instanceRef struct {
	ID string `xml:"InstanceId"`
}

func (b *balancer) instanceRefs() []instanceRef {
	return account.Map(b.instances, func(i *ec2.Instance) instanceRef { return instanceRef{i.ID} })
}

type instanceList struct {
	Instances []instanceRef `xml:"Instances>member" query:"required"`
}

type instancesInput struct {
	named
	instanceList
}

// instances gives the named instances, if they all exist and are acceptable.
func (s *Service) instances(refs []instanceRef, acceptable func(*ec2.Instance) bool) ([]*ec2.Instance, error) {
	var instances []*ec2.Instance
	var bad []string
	for _, ref := range refs {
		if instance, found := s.EC2.Instance(ref.ID); found && acceptable(instance) {
			instances = append(instances, instance)
		} else {
			bad = append(bad, ref.ID)
		}
	}
	if len(bad) > 0 {
		return nil, query.Errorf("InvalidInstance", "The following instances do not exist or are not running: '%s'", strings.Join(bad, "', '"))
	}
	return account.InOrder(instances), nil
}

func (s *Service) register(b *balancer, in *instancesInput) (*instanceList, error) {
	added, err := s.instances(in.Instances, func(i *ec2.Instance) bool { return i.State == ec2.Running })
	if err != nil {
		return nil, err
	}
	all := account.InOrder(slices.Concat(b.instances, added))
	if quota := s.Account.Quotas.InstancesPerClassicLoadBalancer; len(all) > quota {
		return nil, balancing.Conflict("A load balancer can have at most %d instances", quota)
	}
	b.instances = all
	return &instanceList{b.instanceRefs()}, nil
}

func (s *Service) deregister(b *balancer, in *instancesInput) (*instanceList, error) {
	removed, err := s.instances(in.Instances, func(*ec2.Instance) bool { return true })
	if err != nil {
		return nil, err
	}
	b.instances = slices.DeleteFunc(b.instances, sets.New(removed...).Has)
	return &instanceList{b.instanceRefs()}, nil
}

type instanceState struct {
	instanceRef
	State       string
	ReasonCode  string
	Description string
}

type describeHealthOutput struct {
	States []instanceState `xml:"InstanceStates>member"`
}

func (s *Service) describeHealth(b *balancer, _ *named) (describeHealthOutput, error) {
	checker := s.Checker(&b.Balancer)
	return describeHealthOutput{account.Map(b.Targets(), func(target balancing.Target) instanceState {
		ref := instanceRef{target.Instance.ID}
		if health := checker.Health(target); health != balancing.Healthy {
			return instanceState{ref, "OutOfService", "Instance", checker.Explain(target, health)}
		}
		return instanceState{ref, "InService", "N/A", "N/A"}
	})}, nil
}
