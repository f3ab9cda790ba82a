//go:build peers

package aws_test

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/e2e/internal/backends"
)

const (
	annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"
	certificate      = "arn:aws:acm:us-east-1:123456789012:certificate/test"
	tlsPolicy        = "ELBSecurityPolicy-TLS-1-2-2017-01"
	// officeRange holds the address from which the tests trace.
	officeRange = "203.0.113.0/24"
)

// annotations are keyed by what follows the common prefix.
type annotations map[string]string

func service(name string, suffixes annotations, changes ...func(*v1.Service)) *v1.Service {
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Annotations: map[string]string{}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Selector: backends.Selector(), Ports: []v1.ServicePort{{Name: "http", Port: 80}}},
	}
	for suffix, value := range suffixes {
		svc.Annotations[annotationPrefix+suffix] = value
	}
	for _, change := range changes {
		change(svc)
	}
	return svc
}

func withHTTPS(svc *v1.Service) {
	svc.Spec.Ports = append(svc.Spec.Ports, v1.ServicePort{Name: "https", Port: 443})
}
func overUDP(svc *v1.Service)    { svc.Spec.Ports[0].Protocol = v1.ProtocolUDP }
func local(svc *v1.Service)      { svc.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal }
func fromOffice(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = []string{officeRange} }
func fromOfficeByAnnotation(svc *v1.Service) {
	svc.Annotations[v1.AnnotationLoadBalancerSourceRangesKey] = officeRange + ",198.51.100.0/24"
}

// classicServices use every annotation of a Classic Load Balancer.
func classicServices(s *stage) []*v1.Service {
	return []*v1.Service{
		service("clb", nil),
		service("clb-local", annotations{"proxy-protocol": "*"}, local, withHTTPS, fromOffice),
		service("clb-internal", annotations{"internal": "0.0.0.0/0", "additional-resource-tags": "team=web, empty=,bare"}, fromOfficeByAnnotation),
		service("clb-subnets", annotations{"subnets": "public-us-east-1a,public-us-east-1b", "target-node-labels": v1.LabelTopologyZone + "=us-east-1a"}),
		service("clb-https", annotations{"ssl-cert": certificate, "ssl-ports": "https", "backend-protocol": "http", "ssl-negotiation-policy": tlsPolicy}, withHTTPS),
		service("clb-ssl", annotations{"ssl-cert": certificate, "backend-protocol": "ssl"}),
		service("clb-attributes", annotations{
			"cross-zone-load-balancing-enabled": "true", "connection-idle-timeout": "120",
			"connection-draining-enabled": "true", "connection-draining-timeout": "30",
			"access-log-enabled": "true", "access-log-s3-bucket-name": "logs", "access-log-s3-bucket-prefix": "web", "access-log-emit-interval": "5",
		}),
		service("clb-default-attributes", annotations{"connection-draining-enabled": "true", "access-log-enabled": "true", "access-log-s3-bucket-name": "logs"}),
		service("clb-health", annotations{
			"healthcheck-protocol": "http", "healthcheck-port": "10256", "healthcheck-path": "/healthz",
			"healthcheck-interval": "20", "healthcheck-timeout": "4", "healthcheck-healthy-threshold": "3", "healthcheck-unhealthy-threshold": "4",
		}),
		service("clb-own-groups", annotations{"security-groups": s.openGroup("own")}),
		service("clb-extra-groups", annotations{"extra-security-groups": s.openGroup("extra")}),
	}
}

// networkServices use every annotation of a Network Load Balancer that needs no setting or extra permission.
func networkServices(s *stage) []*v1.Service {
	var elasticIPs []string
	for range s.Cloud().Zones() {
		address, err := s.ec2.AllocateAddress(s.t.Context(), &ec2.AllocateAddressInput{})
		s.check(err)
		elasticIPs = append(elasticIPs, *address.AllocationId)
	}
	return []*v1.Service{
		service("nlb", annotations{"type": "nlb"}),
		service("nlb-local", annotations{"type": "nlb", "additional-resource-tags": "team=web"}, local, withHTTPS, fromOffice),
		service("nlb-udp", annotations{"type": "nlb", "healthcheck-protocol": "HTTP", "healthcheck-port": "10256", "healthcheck-path": "/healthz"}, overUDP),
		service("nlb-elastic", annotations{"type": "nlb", "eip-allocations": strings.Join(elasticIPs, ",")}, fromOfficeByAnnotation),
		service("nlb-internal", annotations{"type": "nlb", "internal": "true", "subnets": "private-us-east-1a", "private-ipv4-addresses": "10.0.128.50"}),
		service("nlb-attributes", annotations{
			"type": "nlb", "cross-zone-load-balancing-enabled": "true", "target-node-labels": v1.LabelTopologyZone + "=us-east-1b",
			"access-log-enabled": "true", "access-log-s3-bucket-name": "logs", "access-log-s3-bucket-prefix": "web",
		}),
		service("nlb-health", annotations{
			"type": "nlb", "healthcheck-protocol": "tcp", "healthcheck-port": "traffic-port",
			"healthcheck-interval": "10", "healthcheck-timeout": "4", "healthcheck-healthy-threshold": "4", "healthcheck-unhealthy-threshold": "5",
		}),
		service("elsewhere", annotations{"type": "external"}),
	}
}

// tlsServices fail under upstream when it manages a Network Load Balancer's security group.
func tlsServices(*stage) []*v1.Service {
	return []*v1.Service{
		service("nlb-tls", annotations{"type": "nlb", "ssl-cert": certificate, "ssl-ports": "443", "ssl-negotiation-policy": tlsPolicy}, withHTTPS),
		service("nlb-tls-backend", annotations{"type": "nlb", "ssl-cert": certificate, "backend-protocol": "ssl"}),
	}
}

// targetGroupServices need permissions that neither published policy grants.
func targetGroupServices(*stage) []*v1.Service {
	return []*v1.Service{
		service("nlb-proxy", annotations{"type": "nlb", "target-group-attributes": "preserve_client_ip.enabled=false,proxy_protocol_v2.enabled=true"}),
	}
}

func ownGroupServices(s *stage) []*v1.Service {
	return []*v1.Service{service("nlb-own-groups", annotations{"type": "nlb", "security-groups": s.openGroup("nlb-own")})}
}
