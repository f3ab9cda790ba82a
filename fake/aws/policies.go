package aws

import (
	_ "embed" // For the policy documents.
	"strings"
)

var (
	//go:embed policies/upstream.json
	upstreamPolicy string
	//go:embed policies/kops.json
	kOpsPolicy string
)

// UpstreamPolicy gives the IAM policy that cloud-provider-aws publishes for the control plane.
func UpstreamPolicy() string { return upstreamPolicy }

// KOpsPolicy gives the IAM policy that kOps grants the controller manager of a
// cluster with cloud routes. Its writes need the cluster's KubernetesCluster tag.
func KOpsPolicy(clusterName string) string {
	return strings.ReplaceAll(kOpsPolicy, "CLUSTER_NAME", clusterName)
}
