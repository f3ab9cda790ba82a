package pods

import (
	"fmt"
	"net/netip"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// addresses hands out Pod IPs. It starts with adopt.
type addresses struct {
	mu    sync.Mutex
	byPod map[types.UID]netip.Addr
	taken map[netip.Addr]bool
}

// adopt keeps the addresses of the Pods that ran before this process did.
func (a *addresses) adopt(pods []*v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byPod, a.taken = map[types.UID]netip.Addr{}, map[netip.Addr]bool{}
	for _, pod := range pods {
		if ip, err := netip.ParseAddr(pod.Status.PodIP); err == nil && !pod.Spec.HostNetwork && !podstate.Finished(pod) {
			a.byPod[pod.UID], a.taken[ip] = ip, true
		}
	}
}

// assign gives a Pod the same address each time.
func (a *addresses) assign(pod *v1.Pod, node *v1.Node, hostIP netip.Addr) (netip.Addr, error) {
	if pod.Spec.HostNetwork {
		return hostIP, nil
	}
	cidr, err := netip.ParsePrefix(node.Spec.PodCIDR)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the pod CIDR of %s: %w", node.Name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if ip, found := a.byPod[pod.UID]; found {
		return ip, nil
	}
	// The network's address, its gateway's and the last one are not for Pods.
	for ip := cidr.Masked().Addr().Next().Next(); cidr.Contains(ip.Next()); ip = ip.Next() {
		if !a.taken[ip] {
			a.byPod[pod.UID], a.taken[ip] = ip, true
			return ip, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no address is free in %s, the pod CIDR of %s", cidr, node.Name)
}

func (a *addresses) release(pod types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.taken, a.byPod[pod])
	delete(a.byPod, pod)
}
