// Package config reads and validates the AWS cloud config file.
package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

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
	ProbePath Path      `gcfg:"ClusterServiceSharedLoadBalancerHealthProbePath"`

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
