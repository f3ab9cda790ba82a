package annotation

import (
	"regexp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
)

// TrafficPort stands for the node port as a health check's port.
const TrafficPort = "traffic-port"

// PreserveClientIP is a key of [Values.TargetGroupAttributes].
const PreserveClientIP = "preserve_client_ip.enabled"

var (
	certificateARN = regexp.MustCompile(`^arn:[^:]+:(acm|iam):[^,\s]+$`)
	policyName     = regexp.MustCompile(`^[\w.-]+$`)
	groupID        = regexp.MustCompile(`^sg-\w+$`)
	allocationID   = regexp.MustCompile(`^eipalloc-\w+$`)
	portName       = regexp.MustCompile(`^(\*|[a-z0-9-]+)$`)
	path           = regexp.MustCompile(`^/\S*$`)
	anything       = regexp.MustCompile(`.`)
)

// Values are a Service's annotations. An absent one leaves its field zero.
type Values struct {
	Kind       Kind
	Internal   bool
	Subnets    []string
	Tags       map[string]string
	NodeLabels map[string]string

	Certificate     string
	TLSPorts        []string
	TLSPolicy       string
	BackendProtocol string
	// BackendEncrypts is true if the backend protocol is ssl or https in any letter
	// case. Existing CLBs have their health checks by that rule.
	BackendEncrypts bool

	CrossZone    bool
	AccessLog    AccessLog
	Draining     bool
	DrainTimeout int32
	IdleTimeout  int32
	// ProxyProtocol is "*" or empty.
	ProxyProtocol string

	SecurityGroups      []string
	ExtraSecurityGroups []string
	Health              Health

	Allocations           []string
	PrivateAddresses      []string
	TargetGroupAttributes map[string]string

	// certified is true if there is a certificate, good or bad.
	certified bool
}

// AccessLog says where a load balancer writes its access log.
type AccessLog struct {
	Enabled        bool
	Bucket, Prefix string
	// Minutes is "5", "60" or empty.
	Minutes string
}

// Health overrides parts of a health check.
type Health struct {
	// Port is a number or [TrafficPort].
	Protocol, Port, Path                  string
	Interval, Timeout, Healthy, Unhealthy int32
}

// TerminatesTLS reports whether a port's listener gets the certificate.
func (v *Values) TerminatesTLS(port v1.ServicePort) bool {
	selected := len(v.TLSPorts) == 0 || slices.ContainsFunc(v.TLSPorts, func(item string) bool {
		return item == "*" || item == port.Name || item == strconv.Itoa(int(port.Port))
	})
	return v.Certificate != "" && port.Protocol != v1.ProtocolUDP && selected
}

func (v *Values) declarations() []declaration {
	return slices.Concat(v.placement(), v.listeners(), v.attributes(), v.healthChecks())
}

func (v *Values) placement() []declaration {
	return []declaration{{
		name: "type", lenient: true, syntax: exactly(new(string), "nlb", "external", "nlb-ip", "clb", "elb", "classic"), byDefault: "CLB",
		meaning: "`nlb` makes an NLB. `external` and `nlb-ip` leave the Service to the AWS Load Balancer Controller. " +
			"Anything else makes a CLB. It cannot change once the load balancer exists.",
	}, {
		name: "internal", syntax: unlessFalse(&v.Internal), byDefault: "public",
		meaning: "Gives the load balancer private addresses only. Read at creation.",
	}, {
		name: "subnets", syntax: list(&v.Subnets, "subnet IDs or Name tags", anything.MatchString), byDefault: "discovered",
		meaning: "One subnet of the VPC per zone. On an NLB, read at creation.",
	}, {
		name: "eip-allocations", only: Network, syntax: list(&v.Allocations, "IDs such as eipalloc-0abc", allocationID.MatchString),
		meaning: "One Elastic IP per subnet, in the subnets' order. Read at creation.",
	}, {
		name: "private-ipv4-addresses", only: Network, syntax: list(&v.PrivateAddresses, "IPv4 addresses", isIPv4),
		meaning: "One address per subnet, in the subnets' order. Read at creation.",
	}, {
		name: "security-groups", syntax: list(&v.SecurityGroups, "IDs such as sg-0abc", groupID.MatchString), byDefault: "a managed group",
		meaning: "Groups to use instead of a managed one. Their rules are left alone. An NLB needs `NLBSecurityGroupMode = Managed`.",
	}, {
		name: "extra-security-groups", only: Classic, exclusive: true, syntax: list(&v.ExtraSecurityGroups, "IDs such as sg-0abc", groupID.MatchString),
		meaning: "Groups to attach as well.",
	}, {
		name: "additional-resource-tags", syntax: tags(&v.Tags),
		meaning: "Tags for everything that is created. Later additions reach a CLB, but not an NLB. None is ever removed.",
	}, {
		name: "target-node-labels", syntax: labels(&v.NodeLabels), byDefault: "all Nodes",
		meaning: "Labels that a Node must all have to be a target. An empty value asks only for the key.",
	}}
}

func (v *Values) listeners() []declaration {
	return []declaration{{
		name: "ssl-cert", syntax: matching(&v.Certificate, "the ARN of one ACM or IAM certificate", certificateARN),
		meaning: "Terminates TLS on the ports of `ssl-ports`, except UDP ports.",
	}, {
		name: "ssl-ports", syntax: list(&v.TLSPorts, "port numbers, port names or *", portName.MatchString), byDefault: "`*`",
		meaning: "The ports that terminate TLS.",
	}, {
		name: "ssl-negotiation-policy", syntax: matching(&v.TLSPolicy, "a policy name such as ELBSecurityPolicy-TLS-1-2-2017-01", policyName),
		byDefault: "AWS's", meaning: "The security policy of TLS listeners. Removing the annotation reverts nothing.",
	}, {
		// Where it decides a CLB's listener, a bad value is an error after all.
		name: "backend-protocol", lenient: v.Kind != Classic || !v.certified, syntax: exactly(&v.BackendProtocol, "tcp", "ssl", "http", "https"), byDefault: "`tcp`",
		meaning: "What the pods speak. On a CLB, `http` makes HTTP or HTTPS listeners, and `https` and `ssl` encrypt behind TLS listeners. " +
			"On an NLB, `ssl` encrypts behind TLS listeners.",
	}, {
		name: "proxy-protocol", only: Classic, syntax: exactly(&v.ProxyProtocol, "*"), byDefault: "off",
		meaning: "Sends the PROXY protocol header on all ports.",
	}, {
		name: "target-group-attributes", only: Network, exclusive: true,
		syntax:  switches(&v.TargetGroupAttributes, PreserveClientIP, "proxy_protocol_v2.enabled"),
		meaning: "Attributes of all target groups. UDP always preserves the client's address. Removing the annotation reverts nothing.",
	}}
}

func (v *Values) attributes() []declaration {
	return []declaration{{
		name: "cross-zone-load-balancing-enabled", syntax: boolean(&v.CrossZone), byDefault: "`false`",
		meaning: "Lets each zone of the load balancer send to the targets of all zones.",
	}, {
		name: "access-log-enabled", syntax: boolean(&v.AccessLog.Enabled), byDefault: "`false`",
		meaning: "Writes access logs to S3. Needs a bucket.",
	}, {
		name: "access-log-s3-bucket-name", syntax: matching(&v.AccessLog.Bucket, "a bucket's name", policyName),
		meaning: "The bucket for access logs.",
	}, {
		name: "access-log-s3-bucket-prefix", syntax: matching(&v.AccessLog.Prefix, "any text", anything),
		meaning: "The folder for access logs.",
	}, {
		name: "access-log-emit-interval", only: Classic, syntax: anyCase(&v.AccessLog.Minutes, "5", "60"), byDefault: "AWS's",
		meaning: "Minutes between access logs.",
	}, {
		name: "connection-draining-enabled", only: Classic, syntax: boolean(&v.Draining), byDefault: "`false`",
		meaning: "Lets requests finish on a Node that leaves.",
	}, {
		name: "connection-draining-timeout", only: Classic, syntax: number(&v.DrainTimeout, 1, 3600), byDefault: "AWS's",
		meaning: "Seconds that those requests get.",
	}, {
		name: "connection-idle-timeout", only: Classic, syntax: number(&v.IdleTimeout, 1, 4000), byDefault: "60",
		meaning: "Seconds after which an idle connection is closed.",
	}}
}

func (v *Values) healthChecks() []declaration {
	protocols, maxTimeout := []string{"TCP", "HTTP", "HTTPS", "SSL"}, int32(60)
	if v.Kind == Network {
		protocols, maxTimeout = protocols[:3], 120
	}
	const byPolicy = "by traffic policy"
	return []declaration{{
		name: "healthcheck-protocol", syntax: anyCase(&v.Health.Protocol, protocols...), byDefault: byPolicy,
		meaning: "The protocol of health checks. An NLB has no `SSL`, and gets new target groups when it changes.",
	}, {
		name: "healthcheck-port", syntax: healthPort(&v.Health.Port), byDefault: byPolicy,
		meaning: "The port of health checks.",
	}, {
		name: "healthcheck-path", syntax: matching(&v.Health.Path, "a path that starts with /", path), byDefault: byPolicy,
		meaning: "The path of HTTP and HTTPS health checks.",
	}, {
		name: "healthcheck-interval", syntax: number(&v.Health.Interval, 5, 300), byDefault: byPolicy,
		meaning: "Seconds between checks. An NLB gets new target groups when it changes.",
	}, {
		name: "healthcheck-timeout", syntax: number(&v.Health.Timeout, 2, maxTimeout), byDefault: "5",
		meaning: "Seconds to wait for an answer, fewer than the interval. An NLB accepts up to 120 and ignores it: " +
			"it keeps AWS's timeout, or waits a second less than an interval under 10.",
	}, {
		name: "healthcheck-healthy-threshold", syntax: number(&v.Health.Healthy, 2, 10), byDefault: byPolicy,
		meaning: "Passed checks that make a target healthy.",
	}, {
		name: "healthcheck-unhealthy-threshold", syntax: number(&v.Health.Unhealthy, 2, 10), byDefault: byPolicy,
		meaning: "Failed checks that make a target unhealthy.",
	}}
}
