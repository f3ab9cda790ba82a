package aws

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/sim"
)

type (
	// InstanceSpec has the Zone, Type, Tags and SecurityGroups of an instance
	// outside the fleet. Each is optional.
	InstanceSpec = ec2.InstanceSpec
	// InterfaceSpec has the number of SecondaryIPs and the SecurityGroups of a
	// network interface. Each is optional.
	InterfaceSpec = ec2.InterfaceSpec
	// Interface has the ID, IPs, IPv6 and PrivateDNSName of a network interface.
	Interface = ec2.Interface
	// InstanceState is a state of an EC2 instance.
	InstanceState = ec2.State
)

// The states of an instance. Terminated is for good.
const (
	Pending      = ec2.Pending
	Running      = ec2.Running
	Stopping     = ec2.Stopping
	Stopped      = ec2.Stopped
	ShuttingDown = ec2.ShuttingDown
	Terminated   = ec2.Terminated
)

// Account is a running simulated account, as a test sees it. Its methods are
// safe for concurrent use, and none counts as a call.
type Account struct {
	cloud *cloud
}

// Of gives the account behind a cloud. It panics unless [Cloud] made that cloud.
func Of(running sim.Cloud) *Account {
	c, ok := running.(*cloud)
	if !ok {
		panic(fmt.Sprintf("aws.Of: a %T is not the sim.Cloud that aws.Cloud made", running))
	}
	return &Account{c}
}

// Config is for SDK clients that act as the controller manager does: their calls
// are counted, and meet faults, rate limits, stale reads and the policy.
func (a *Account) Config() aws.Config { return a.configFor(a.cloud.controller) }

// AdminConfig is for SDK clients that prepare or check a test. Their calls meet
// AWS's rules and quotas, but are not counted, delayed, throttled or denied.
func (a *Account) AdminConfig() aws.Config { return a.configFor(a.cloud.admin) }

// configFor makes no retries, so that a test sees each answer.
func (a *Account) configFor(keys aws.Credentials) aws.Config {
	return aws.Config{
		Region:       a.cloud.settings.region,
		BaseEndpoint: new(a.cloud.account.World.URL),
		Credentials:  credentials.StaticCredentialsProvider{Value: keys},
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
	}
}

// VPC gives the ID of the only VPC.
func (a *Account) VPC() string { return a.cloud.ec2.VPC() }

// NodeSecurityGroup gives the ID of the group that the fleet's instances are in.
func (a *Account) NodeSecurityGroup() string { return a.cloud.ec2.NodeGroup().ID }

// ControllerInstance gives the ID that the metadata service reports. That
// instance has the cluster's tags, and is not in the fleet.
func (a *Account) ControllerInstance() string { return a.cloud.host.ID }

// SetPolicy replaces the controller manager's IAM policy. The empty document allows everything.
func (a *Account) SetPolicy(document string) (err error) {
	var policy *iam.Policy
	if document != "" {
		if policy, err = iam.Parse(document); err != nil {
			return err
		}
	}
	a.cloud.gateway.SetPolicy(policy)
	return nil
}

// Denied gives the IAM actions that a policy has denied so far, such as "ec2:DeleteTags".
func (a *Account) Denied() []string { return a.cloud.gateway.Denied() }

// SetQuotas replaces the quotas. Resources beyond them stay.
func (a *Account) SetQuotas(quotas Quotas) {
	defer a.lock()()
	a.cloud.account.SetQuotas(quotas)
}

// Drain empties the token buckets of a call such as "ec2:DescribeInstances", as
// a burst from another caller would. Only a realistic cloud has buckets.
func (a *Account) Drain(call string) error { return a.cloud.gateway.Drain(call) }

// Launch starts an instance that is not in the fleet and gets no Node, such as a NAT instance.
func (a *Account) Launch(spec InstanceSpec) (sim.Instance, error) {
	defer a.lock()()
	instance, err := a.cloud.ec2.Launch(spec)
	if err != nil {
		return sim.Instance{}, err
	}
	return summary(instance), nil
}

// SetInstanceState changes what EC2 reports of an instance. Unlike a change
// through the fleet, it leaves the instance's kubelet running.
func (a *Account) SetInstanceState(instanceID string, state InstanceState) error {
	defer a.lock()()
	return a.cloud.ec2.SetState(instanceID, state)
}

// AttachInterface gives an instance a further network interface.
func (a *Account) AttachInterface(instanceID string, spec InterfaceSpec) (Interface, error) {
	defer a.lock()()
	return a.cloud.ec2.AttachInterface(instanceID, spec)
}

// StartFargateTask makes the network interface of a Fargate task in a zone.
func (a *Account) StartFargateTask(zone string) (Interface, error) {
	defer a.lock()()
	return a.cloud.ec2.StartFargateTask(zone)
}

// StopFargateTask deletes a task's network interface.
func (a *Account) StopFargateTask(interfaceID string) error {
	defer a.lock()()
	return a.cloud.ec2.StopFargateTask(interfaceID)
}

// AddLocalZone adds a Local Zone, in which CreateSubnet can make subnets, and gives its name.
func (a *Account) AddLocalZone() string {
	defer a.lock()()
	return a.cloud.ec2.AddZone(fmt.Sprintf("%s-loc-%da", a.cloud.settings.region, len(a.cloud.ec2.Zones())), ec2.LocalZone).Name
}

func (a *Account) lock() (unlock func()) {
	a.cloud.account.Lock()
	return a.cloud.account.Unlock
}
