package annotation_test

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
)

var update = flag.Bool("update", false, "rewrite the reference page")

func TestReferencePageIsCurrent(t *testing.T) {
	const path = "../../../../docs/gce-annotations.md"
	if *update {
		if err := os.WriteFile(path, []byte(annotation.Reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(annotation.Reference(), string(page)); diff != "" {
		t.Errorf("run this test with -update (-want +have):\n%s", diff)
	}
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
		var want []annotation.Slip
		if meant != "" {
			want = []annotation.Slip{{Key: key, Meant: meant}}
		}
		if diff := cmp.Diff(want, annotation.Misspelt(svc)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
}
