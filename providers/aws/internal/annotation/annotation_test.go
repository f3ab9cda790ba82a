package annotation

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/pagetest"
)

func annotations(pairs ...string) map[string]string {
	all := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		all[Prefix+name] = value
	}
	return all
}

func TestPageIsCurrent(t *testing.T) {
	pagetest.Check(t, "../../../../docs/aws-annotations.md", Page())
}

func TestValues(t *testing.T) {
	got, warnings, err := Parse(annotations(
		"type=nlb", "internal=0.0.0.0/0", "subnets= subnet-1 , edge b,", "additional-resource-tags=a=1, b= ,c,d=x=y",
		"cross-zone-load-balancing-enabled= True\n", "healthcheck-protocol=http", "healthcheck-port=08080", "healthcheck-path=",
		"connection-idle-timeout=only a CLB would read this",
	))
	want := Values{
		Kind: Network, Internal: true, Subnets: []string{"subnet-1", "edge b"}, Tags: map[string]string{"a": "1", "b": "", "c": "", "d": "x"},
		CrossZone: true, Health: Health{Protocol: "HTTP", Port: "8080"},
	}
	if err != nil || len(warnings) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, %v", got, warnings, err)
	}
}

func TestBadValuesNameWhatIsAllowed(t *testing.T) {
	for allowed, pairs := range map[string][]string{
		"true or false":              {"access-log-enabled=yes"},
		"5 or 60":                    {"access-log-emit-interval=10"},
		"a number from 1 to 3600":    {"connection-draining-timeout=99999999999"},
		"must be *":                  {"proxy-protocol=true"},
		"a port number":              {"healthcheck-port=0"},
		"TCP, HTTP or HTTPS":         {"healthcheck-protocol=ssl", "type=nlb"},
		"only the type CLB":          {"extra-security-groups=sg-1", "type=nlb"},
		"only the type NLB":          {"target-group-attributes=proxy_protocol_v2.enabled=true"},
		"preserve_client_ip.enabled": {"target-group-attributes=stickiness.enabled=true", "type=nlb"},
		"IPv4 addresses":             {"private-ipv4-addresses=10.0.0.1,::1", "type=nlb"},
		"one ACM or IAM certificate": {"ssl-cert=arn:aws:acm:a,arn:aws:acm:b"},
		"do not start with aws:":     {"additional-resource-tags=aws:x=1"},
		"tcp, ssl, http or https":    {"backend-protocol=grpc", "ssl-cert=arn:aws:acm:a"},
	} {
		_, _, err := Parse(annotations(pairs...))
		name, value, _ := strings.Cut(pairs[0], "=")
		for _, part := range []string{Prefix + name, value, allowed} {
			if !errors.Is(err, cloudprovider.ErrInvalid) || !strings.Contains(err.Error(), part) {
				t.Errorf("%q gave %v, which should name %q", pairs, err, part)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ key, value, reason string }{
		{Prefix + "interal", "true", "UnknownAnnotation"},
		{"service.kubernetes.io/aws-load-balancer-internal", "true", "UnknownAnnotation"},
		{Prefix + "type", "NLB", "IgnoredAnnotation"},
		{Prefix + "backend-protocol", "HTTP", "IgnoredAnnotation"},
		{Prefix + "scheme", "internal", ""},
		{Prefix + "listener-attributes.TCP-80", "a=b", ""},
		{"example.com/other", "", ""},
	} {
		values, warnings, err := Parse(map[string]string{c.key: c.value})
		reason := ""
		for _, warning := range warnings {
			reason += warning.Reason
		}
		if err != nil || reason != c.reason || !reflect.DeepEqual(values, Values{Kind: Classic}) {
			t.Errorf("%s=%s gave %+v, %v, %v", c.key, c.value, values, warnings, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("nlb", "a=b, c")
	f.Fuzz(func(t *testing.T, kind, text string) {
		for _, d := range new(Values).declarations() {
			_, _, err := Parse(annotations(d.name+"="+text, "type="+kind))
			if err != nil && (!errors.Is(err, cloudprovider.ErrInvalid) || strings.Contains(err.Error(), "\n")) {
				t.Errorf("%s=%q gave %q", d.name, text, err)
			}
		}
	})
}
