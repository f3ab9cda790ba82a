package annotation_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/internal/pagetest"
)

func TestPageIsCurrent(t *testing.T) {
	pagetest.Check(t, "../../../../docs/gce-annotations.md", annotation.Reference())
}

func TestMisspelt(t *testing.T) {
	for key, meant := range map[string]string{
		"networking.gke.io/loadbalancer-type":               "networking.gke.io/load-balancer-type",
		"networking.gke.io/Load-Balancer-Type":              "networking.gke.io/load-balancer-type",
		"cloud.gogle.com/network-teer":                      "cloud.google.com/network-tier",
		"cloud.google.com/internal-load-balancer-subnet":    "networking.gke.io/internal-load-balancer-subnet",
		"cloud.google.com/load-balancer-type":               "",
		"cloud.google.com/neg":                              "",
		"networking.gke.io/load-balancer-ip-addresses":      "",
		"example.com/load-balancer-type":                    "",
		"service.beta.kubernetes.io/aws-load-balancer-type": "",
	} {
		svc := &v1.Service{}
		svc.Annotations = map[string]string{key: "x"}
		warnings := annotation.Misspelt(svc)
		if right := len(warnings) == 1 && strings.HasSuffix(warnings[0].Message, "did you mean "+meant+"?"); !right && (meant != "" || len(warnings) > 0) {
			t.Errorf("%s gave %v, want a pointer to %q", key, warnings, meant)
		}
	}
}
