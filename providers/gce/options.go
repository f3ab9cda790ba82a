package gce

import (
	"net/netip"

	"golang.org/x/oauth2"
)

// Options are the settings that gce.conf does not hold. The zero value is the
// provider with no flags given, talking to Google.
type Options struct {
	// MultiProject looks a Node up in the project of its provider ID. Without it
	// the Nodes of other projects are left alone.
	MultiProject bool
	// RBSDefault leaves new external Services to ingress-gce.
	RBSDefault bool
	// ResourceAnnotations names each Service's target pool or backend service in
	// an annotation.
	ResourceAnnotations bool
	// HealthCheckSourceRanges replace Google's ranges in the firewalls that admit
	// health checks.
	HealthCheckSourceRanges []netip.Prefix

	// APIEndpoint is the scheme and host of the Compute API. It overrides
	// api-endpoint.
	APIEndpoint string
	// MetadataEndpoint is the scheme and host of the metadata server. It
	// overrides GCE_METADATA_HOST.
	MetadataEndpoint string
	// Credentials override token-url and the metadata server's token.
	Credentials oauth2.TokenSource
	// Unpaced sends requests without waiting for quota, for a simulator that has
	// no rate limits.
	Unpaced bool
}
