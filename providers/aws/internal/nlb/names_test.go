package nlb

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

func TestNamesAreThoseOfCloudProviderAWS(t *testing.T) {
	svc := &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ingress-nginx", UID: "01234567-89ab-cdef-0123-456789abcdef"}}
	group := targetGroup{name: "k8s-kubesyst-ingressn-34770b1636", settings: settings{30443, "TCP", healthCheck{protocol: "TCP", interval: 30}}}
	namer := newNamer("demo", svc)
	if name := namer.name(443, group.settings); name != group.name {
		t.Errorf("the target group is named %s", name)
	}
	if name := securityGroupName("kubernetes", svc, svc.UID); name != "k8s-kubesyst-ingressn-5aed794965" {
		t.Errorf("the security group is named %s", name)
	}
	if !slices.Contains(possibleUIDs(cloudprovider.LoadBalancerName(svc)), svc.UID) {
		t.Error("the UID is not recovered from the load balancer's name")
	}

	if !namer.made(group, nil) {
		t.Error("a group is not recognized once its port is gone")
	}
	if newNamer("another", svc).made(group, nil) {
		t.Error("another cluster claims the group")
	}
	if group.health.interval = 99; !namer.made(group, []v1.ServicePort{{Port: 443}}) {
		t.Error("a group is not recognized once its health check was edited")
	}
}
