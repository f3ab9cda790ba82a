package config

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/apimachinery/pkg/util/validation"
)

// These types check their value while the file is read, so that an error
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

// Path is the path of a URL.
type Path string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	if *p = Path(text); *p != "" && text[0] != '/' {
		return fmt.Errorf("%q must start with a slash", text)
	}
	return nil
}

// URL is the address of an API.
type URL string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *URL) UnmarshalText(text []byte) error {
	*u = URL(text)
	if endpoint, err := url.Parse(string(text)); err != nil || endpoint.Host == "" {
		return fmt.Errorf("%q is not a URL such as https://ec2.example.com", text)
	}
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
