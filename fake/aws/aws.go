// Package aws is a simulated AWS account: EC2, both Elastic Load Balancing APIs,
// STS and the instance metadata service, for the real SDKs to talk to.
//
// [Cloud] selects it for a cluster. [Of] gives a test the running account, to
// call it as an SDK client or to stage what no API call can.
package aws

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/elb"
	"github.com/isobar-k8s/isobar/fake/aws/internal/elbv2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/gateway"
	"github.com/isobar-k8s/isobar/fake/aws/internal/imds"
	"github.com/isobar-k8s/isobar/fake/aws/internal/leaks"
	"github.com/isobar-k8s/isobar/fake/aws/internal/sts"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// AccountID is the number of the simulated account.
const AccountID = account.ID

const controllerRole = "cloud-controller-manager"

var (
	regionName = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-\d$`)
	// clusterID fits a tag's key, and needs no quoting in a config file.
	clusterID = regexp.MustCompile(`^[\w.-]{1,100}$`)
)

// Cloud gives the driver of a simulated AWS account. The cluster's name is its cluster ID.
func Cloud(options ...Option) sim.Driver {
	return func(world sim.World) (sim.Cloud, error) {
		settings := defaultSettings(world)
		for _, option := range options {
			option(&settings)
		}
		switch {
		case world.Zones < 1 || world.Zones > ec2.MaxZones:
			return nil, fmt.Errorf("an AWS region has 1 to %d zones, not %d", ec2.MaxZones, world.Zones)
		case !regionName.MatchString(settings.region):
			return nil, fmt.Errorf("%q is not an AWS region, such as eu-west-1", settings.region)
		case !clusterID.MatchString(world.ClusterName):
			return nil, fmt.Errorf("the cluster name %q cannot be an AWS cluster ID: use up to 100 letters, digits, dots, hyphens and underscores", world.ClusterName)
		}
		return newCloud(world, settings)
	}
}

// cloud implements [sim.Cloud].
type cloud struct {
	settings settings
	account  *account.Account
	region   *balancing.Region
	ec2      *ec2.Service
	network  *elbv2.Service
	gateway  *gateway.Gateway
	metadata *imds.Server
	zones    []string

	controller, admin aws.Credentials
	// host is the instance on which the controller manager seems to run. It is no Node.
	host *ec2.Instance
}

func newCloud(world sim.World, settings settings) (sim.Cloud, error) {
	c := &cloud{settings: settings, account: account.New(world, settings.region, settings.quotas, settings.delays)}
	c.ec2 = ec2.New(c.account, settings.layout)
	c.zones = account.Map(c.ec2.Zones(), func(zone *ec2.Zone) string { return zone.Name })
	c.region = &balancing.Region{Account: c.account, EC2: c.ec2}
	c.network = elbv2.New(c.region)

	var err error
	if c.host, err = c.ec2.LaunchNode("", ""); err != nil {
		return nil, fmt.Errorf("launch the controller manager's instance: %w", err)
	}
	c.host.Settle()

	keys := sts.New(c.account)
	c.controller = keys.Issue(account.Principal{ARN: sts.AssumedRole(controllerRole, c.host.ID)})
	c.admin = keys.Issue(account.Principal{ARN: sts.AssumedRole("admin", "test"), Admin: true})
	var role *imds.Role
	if settings.instanceProfile {
		role = &imds.Role{Name: controllerRole, Credentials: c.controller}
	}
	c.metadata = imds.New(c.account, imds.Identity{
		AccountID: AccountID, Region: settings.region, Zone: c.host.Zone.Name,
		InstanceID: c.host.ID, InstanceType: c.host.Type, PrivateIP: c.host.IP.String(),
	}, c.host.Hostname, role)

	c.gateway = gateway.New(c.account, keys, c.ec2.API(), elb.New(c.region).API(), c.network.API(), keys.API())
	if err := (&Account{c}).SetPolicy(settings.policy); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, imds.Prefix) {
		c.metadata.ServeHTTP(w, r)
	} else {
		c.gateway.ServeHTTP(w, r)
	}
}

func (c *cloud) Zones() []string { return c.zones }

func (c *cloud) Launch(_ int, zone, instanceType string) (sim.Instance, error) {
	c.account.Lock()
	defer c.account.Unlock()
	instance, err := c.ec2.LaunchNode(zone, instanceType)
	if err != nil {
		return sim.Instance{}, err
	}
	return summary(instance), nil
}

func summary(instance *ec2.Instance) sim.Instance {
	return sim.Instance{ID: instance.ID, NodeName: instance.Hostname, Zone: instance.Zone.Name, Type: instance.Type, IP: instance.IP}
}

func (c *cloud) SetState(id string, state sim.State) {
	// EC2 has the same names for these states. The only failure is an instance
	// that a test has already terminated.
	_ = (&Account{c}).SetInstanceState(id, InstanceState(state))
}

func (c *cloud) SetZoneReachable(name string, reachable bool) {
	c.account.Lock()
	defer c.account.Unlock()
	if zone, err := c.ec2.Zone(name); err == nil {
		zone.Unreachable = !reachable
	}
}

func (c *cloud) LoadBalancers() []sim.LoadBalancer {
	c.account.Lock()
	defer c.account.Unlock()
	return account.Map(c.region.Products(), c.region.Status)
}

func (c *cloud) Trace(packet sim.Packet) sim.Trace {
	c.account.Lock()
	defer c.account.Unlock()
	packet.Protocol = cmp.Or(packet.Protocol, v1.ProtocolTCP)
	return c.region.Trace(packet)
}

func (c *cloud) Leaks(live sim.Live) []sim.Resource {
	c.account.Lock()
	defer c.account.Unlock()
	return leaks.Find(leaks.Inventory{
		Cluster: c.account.World.ClusterName, Balancers: c.region.Products(), TargetGroups: c.network.GroupViews(),
		Groups: c.ec2.Groups(), Routes: c.ec2.InstanceRoutes(),
	}, live)
}
