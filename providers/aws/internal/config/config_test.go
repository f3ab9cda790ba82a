package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

const sample = `[Global]
Zone = us-gov-west-1a
Region = eu-west-1
KubernetesClusterTag = demo
NodeIPFamilies = ipv6
NodeIPFamilies = other
NodeIPFamilies = ipv4
ClusterServiceLoadBalancerHealthProbeMode = Shared
NLBSecurityGroupMode = Managed
SupportedTopologyInstanceTypePattern = ^g6
DisableStrictZoneCheck = true

[ServiceOverride "both"]
Service = elasticloadbalancing
Region = us-gov-west-1
URL = https://elb.example.com
SigningRegion = us-gov-west-1
SigningMethod = v4
`

func TestRead(t *testing.T) {
	cfg, err := Read("cloud.conf", []byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	g := cfg.Global
	if g.Region != "us-gov-west-1" || g.ClusterID() != "demo" || !g.ProbeMode.Shared || g.ProbePort != 10256 || g.ProbePath != "/healthz" ||
		!g.NLBSecurityGroupMode.Managed || !g.TopologyTypes.MatchString("g6.large") ||
		!slices.Equal(g.IPFamilies(), []v1.IPFamily{v1.IPv6Protocol, v1.IPv4Protocol}) {
		t.Errorf("read %+v", g)
	}
	if cfg.Override("us-gov-west-1", "Elastic Load Balancing", "elasticloadbalancing") == nil || cfg.Override("eu-west-1", "elasticloadbalancing") != nil {
		t.Error("an override must apply in its own region, and only there")
	}

	saved := "\uFEFF" + strings.NewReplacer("\n", " \r\n\r\n", "[Global]", "[global]", "Zone =", "  ZONE=", "Shared", "shared").Replace(sample)
	if again, err := Read("cloud.conf", []byte(saved)); err != nil || !reflect.DeepEqual(again, cfg) {
		t.Errorf("the file as an editor saves it gave %+v, %v", again, err)
	}
}

func TestBadFiles(t *testing.T) {
	override := "[ServiceOverride \"%\"]\nService=EC2\nRegion=r\nSigningRegion=r\nURL=https://a\n"
	for content, want := range map[string]string{
		"Zone = moon":                           `line 2: "moon" is not a zone`,
		"Region = US East":                      `line 2: "US East" is not a region`,
		"RoleARN = admin":                       `line 2: "admin" is not an ARN`,
		"\nDisableSecurityGroupIngress = maybe": "line 3",
		"ClusterServiceLoadBalancerHealthProbeMode = Both":             "neither ServiceNodePort nor Shared",
		"ClusterServiceSharedLoadBalancerHealthProbePort = 70000":      "not a port",
		"ClusterServiceSharedLoadBalancerHealthProbePath = healthz":    `line 2: "healthz" must start with a slash`,
		"SupportedTopologyInstanceTypePattern = (":                     "line 2",
		"NodeIPFamilies = ipv4,ipv6":                                   "repeat the key",
		"KubernetesClusterID = a\nKubernetesClusterTag = b":            "must agree",
		"[ServiceOverride \"x\"]\nService = EC2":                       "needs Service, Region, URL",
		strings.Replace(override, "https://a", "a", 1):                 `line 6: "a" is not a URL`,
		override + strings.Replace(override, "%", "the second one", 1): "repeats",
	} {
		if _, err := Read("cloud.conf", []byte("[Global]\n"+content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := Read("cloud.conf", content); err != nil && !strings.HasPrefix(err.Error(), "cloud.conf: ") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
