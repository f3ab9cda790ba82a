// Package config reads and validates the AWS cloud config file.
package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/isobar-k8s/isobar/internal/ini"
)

var (
	regionPrefix  = regexp.MustCompile(`^([a-zA-Z]+-)+\d+`)
	topologyTypes = regexp.MustCompile(`^(hpc|trn|p)[0-9]+[a-z]*(-[a-z0-9]+)?(\.[0-9a-z]*)$`)
)

// Config is the whole file.
type Config struct {
	Global          Global
	ServiceOverride map[string]*Override
}

// Global is the [Global] section, with its defaults filled in.
type Global struct {
	Zone Zone
	// Region is that of Zone, if Zone is set.
	Region       Region
	VPC          string
	SubnetID     string
	RouteTableID string
	RoleARN      ARN
	SourceARN    ARN

	KubernetesClusterID  string
	KubernetesClusterTag string

	DisableSecurityGroupIngress bool
	ElbSecurityGroup            string
	NLBSecurityGroupMode        GroupMode

	ProbeMode ProbeMode `gcfg:"ClusterServiceLoadBalancerHealthProbeMode"`
	ProbePort Port      `gcfg:"ClusterServiceSharedLoadBalancerHealthProbePort"`
	ProbePath string    `gcfg:"ClusterServiceSharedLoadBalancerHealthProbePath"`

	NodeIPFamilies []string
	// TopologyTypes matches the instance types whose Nodes must get topology labels.
	TopologyTypes *regexp.Regexp `gcfg:"SupportedTopologyInstanceTypePattern"`
}

// Read parses a file, which may be empty.
func Read(name string, content []byte) (*Config, error) {
	var cfg Config
	if err := ini.Read(name, content, &cfg); err != nil {
		return nil, err
	}
	g := &cfg.Global
	g.Region = cmp.Or(Region(RegionOf(string(g.Zone))), g.Region)
	g.ProbePort = cmp.Or(g.ProbePort, 10256)
	g.ProbePath = cmp.Or(g.ProbePath, "/healthz")
	if g.TopologyTypes == nil || g.TopologyTypes.String() == "" {
		g.TopologyTypes = topologyTypes
	}
	if err := cmp.Or(g.validate(), cfg.validateOverrides()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &cfg, nil
}

func (g *Global) validate() error {
	switch {
	case g.KubernetesClusterID != "" && g.KubernetesClusterTag != "" && g.KubernetesClusterID != g.KubernetesClusterTag:
		return fmt.Errorf("KubernetesClusterID %q and KubernetesClusterTag %q must agree", g.KubernetesClusterID, g.KubernetesClusterTag)
	case len(g.IPFamilies()) == 0:
		return fmt.Errorf("NodeIPFamilies is %q; give ipv4 or ipv6, and repeat the key for both", g.NodeIPFamilies)
	case !strings.HasPrefix(g.ProbePath, "/"):
		return fmt.Errorf("ClusterServiceSharedLoadBalancerHealthProbePath %q must start with a slash", g.ProbePath)
	}
	return nil
}

// ClusterID gives the configured cluster ID, or "".
func (g *Global) ClusterID() string { return cmp.Or(g.KubernetesClusterID, g.KubernetesClusterTag) }

// OffInstance reports whether the file says enough to run outside the cluster's VPC.
func (g *Global) OffInstance() bool {
	return g.VPC != "" && (g.SubnetID != "" || g.RoleARN != "") && g.ClusterID() != ""
}

// IPFamilies gives the families of a Node's addresses, in order.
func (g *Global) IPFamilies() []v1.IPFamily {
	if len(g.NodeIPFamilies) == 0 {
		return []v1.IPFamily{v1.IPv4Protocol}
	}
	var families []v1.IPFamily
	for _, name := range g.NodeIPFamilies {
		for _, family := range []v1.IPFamily{v1.IPv4Protocol, v1.IPv6Protocol} {
			if strings.EqualFold(name, string(family)) && !slices.Contains(families, family) {
				families = append(families, family)
			}
		}
	}
	return families
}

// RegionOf gives the region of a zone's name, or "".
func RegionOf(zone string) string { return regionPrefix.FindString(zone) }

// The types below check their value while the file is read, so that an error
// names its line.

// Zone is the name of an availability zone.
type Zone string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (z *Zone) UnmarshalText(text []byte) error {
	if *z = Zone(text); *z != "" && RegionOf(string(text)) == "" {
		return fmt.Errorf("%q is not a zone such as us-east-1a", text)
	}
	return nil
}

// Region is the name of a region.
type Region string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Region) UnmarshalText(text []byte) error {
	if *r = Region(text); *r != "" && len(validation.IsDNS1123Label(string(text))) > 0 {
		return fmt.Errorf("%q is not a region such as us-east-1", text)
	}
	return nil
}

// ARN is an Amazon Resource Name.
type ARN string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *ARN) UnmarshalText(text []byte) error {
	if *a = ARN(text); *a != "" && !arn.IsARN(string(text)) {
		return fmt.Errorf("%q is not an ARN such as arn:aws:iam::123456789012:role/name", text)
	}
	return nil
}

// Port is a TCP port, or 0 for the default.
type Port int32

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Port) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(string(text), 10, 16)
	if err != nil {
		return fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	*p = Port(number)
	return nil
}

// ProbeMode says what the health checks of a Service with the policy Cluster ask.
type ProbeMode struct {
	// Shared is true for kube-proxy's health port, and false for the node port.
	Shared bool
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *ProbeMode) UnmarshalText(text []byte) error {
	m.Shared = strings.EqualFold(string(text), "Shared")
	if !m.Shared && len(text) > 0 && !strings.EqualFold(string(text), "ServiceNodePort") {
		return fmt.Errorf("%q is neither ServiceNodePort nor Shared", text)
	}
	return nil
}

// GroupMode says whether a new NLB gets a security group.
type GroupMode struct {
	Managed bool
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *GroupMode) UnmarshalText(text []byte) error {
	if m.Managed = strings.EqualFold(string(text), "Managed"); !m.Managed && len(text) > 0 {
		return fmt.Errorf("%q is neither Managed nor empty", text)
	}
	return nil
}
