// Package annotation declares the Service annotations that shape a load
// balancer. One table both parses them and writes their reference page.
package annotation

import (
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/spelling"
)

const (
	stem = "aws-load-balancer-"
	// Prefix starts the key of every annotation.
	Prefix = "service.beta.kubernetes.io/" + stem
)

// Kind is a kind of load balancer.
type Kind string

// The kinds. External ones belong to the AWS Load Balancer Controller.
const (
	Classic  Kind = "CLB"
	Network  Kind = "NLB"
	External Kind = "external"
)

// KindOf gives the kind that a Service's annotations ask for.
func KindOf(annotations map[string]string) Kind {
	switch annotations[Prefix+"type"] {
	case "nlb":
		return Network
	case "external", "nlb-ip":
		return External
	}
	return Classic
}

// declaration describes one annotation, and stores its value in a [Values].
type declaration struct {
	name string
	// only is the one kind that reads it, if not both do.
	only Kind
	// exclusive makes it an error on the other kind.
	exclusive bool
	// lenient turns a bad value into a warning, where working Services may have one.
	lenient   bool
	syntax    syntax
	byDefault string
	meaning   string
}

// Parse reads a Service's annotations for its kind. Even with an error, which
// is [cloudprovider.Invalid], it gives the values that were good.
func Parse(annotations map[string]string) (Values, []cloudprovider.Warning, error) {
	values := Values{Kind: KindOf(annotations), certified: annotations[Prefix+"ssl-cert"] != ""}
	values.BackendEncrypts = slices.Contains([]string{"ssl", "https"}, strings.ToLower(annotations[Prefix+"backend-protocol"]))
	declarations := values.declarations()
	warnings := unknownKeys(annotations, declarations)
	var faults []string
	for _, d := range declarations {
		err := d.read(annotations[Prefix+d.name], values.Kind)
		if err != nil && d.lenient {
			warnings = append(warnings, cloudprovider.Warning{Reason: "IgnoredAnnotation", Message: err.Error() + ", so it is ignored"})
		} else if err != nil {
			faults = append(faults, err.Error())
		}
	}
	if len(faults) > 0 {
		return values, warnings, cloudprovider.Invalid("%s", strings.Join(faults, "; "))
	}
	return values, warnings, nil
}

func (d declaration) read(text string, kind Kind) error {
	switch applies := d.only == "" || d.only == kind; {
	case text == "", !applies && !d.exclusive:
		return nil
	case !applies:
		return Invalid(d.name, text, "absent, because only the type "+string(d.only)+" has it")
	case !d.syntax.parse(text):
		return Invalid(d.name, text, d.syntax.allowed)
	}
	return nil
}

// Invalid reports a value that the annotation with this name must not have.
func Invalid(name, value, allowed string) error {
	return cloudprovider.Invalid("annotation %s%s is %.200q but must be %s", Prefix, name, value, allowed)
}

func unknownKeys(annotations map[string]string, declarations []declaration) []cloudprovider.Warning {
	vocabulary := spelling.Vocabulary{
		Foreign: func(key string) bool {
			name, prefixed := strings.CutPrefix(key, Prefix)
			return prefixed && ofOtherController(name)
		},
		Suspect: func(key string) bool { return strings.Contains(key, stem) },
	}
	for _, d := range declarations {
		vocabulary.Known = append(vocabulary.Known, Prefix+d.name)
	}
	return vocabulary.Check(annotations)
}

// ofOtherController reports whether only the AWS Load Balancer Controller reads a name.
func ofOtherController(name string) bool {
	name, _, perPort := strings.Cut(name, ".")
	return perPort && name == "target-group-attributes" || slices.Contains([]string{
		"alpn-policy", "attributes", "disable-nlb-sg", "enable-icmp-for-path-mtu-discovery",
		"enable-prefix-for-ipv6-source-nat", "enable-tcp-udp-listener", "healthcheck-success-codes",
		"inbound-sg-rules-on-private-link-traffic", "ip-address-type", "ipv6-addresses", "listener-attributes",
		"manage-backend-security-group-rules", "minimum-load-balancer-capacity", "multi-cluster-target-group",
		"name", "nlb-target-type", "proxy-protocol-per-target-group", "quic-enabled-ports", "scheme",
		"security-group-prefix-lists", "source-nat-ipv6-prefixes", "tcp-quic-enabled-ports",
	}, name)
}
