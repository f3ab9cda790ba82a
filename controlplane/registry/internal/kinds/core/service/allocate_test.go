package service

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/registrytest"
)

type fixture struct {
	ledger
	t         *testing.T
	installed *registry.Installation
}

func newFixture(t *testing.T, cidr string) fixture {
	env, installed := registrytest.Install(t, cidr, Services(), Claims())
	return fixture{ledger{registry.StoreOf[*claim](env), registry.StoreOf[*corev1.Service](env)}, t, installed}
}

func nodePortService(name string, port int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: port}}},
	}
}

func (f fixture) add(name string, port int32) (*corev1.Service, error) {
	return f.services.Create(f.t.Context(), nodePortService(name, port))
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// expectBalanced checks that no value is used twice, and that the claims are exactly the values in use.
func (f fixture) expectBalanced() {
	f.t.Helper()
	services, err := f.services.List(f.t.Context(), "")
	f.must(err)
	used := sets.New[string]()
	for _, s := range services {
		if twice := used.Intersection(valuesOf(&s.Spec)); len(twice) > 0 {
			f.t.Errorf("%v given out twice", sets.List(twice))
		}
		used = used.Union(valuesOf(&s.Spec))
	}
	claimed, err := f.claimed(f.t.Context())
	f.must(err)
	if !claimed.Equal(used) {
		f.t.Errorf("claimed %v, but %v are in use", sets.List(claimed), sets.List(used))
	}
}

func TestConcurrentCreatesFillARangeExactly(t *testing.T) {
	for _, cidr := range []string{"10.0.0.0/26", "fd00::/122"} {
		f := newFixture(t, cidr)
		var made atomic.Int32
		var running sync.WaitGroup
		for i := range 80 {
			running.Go(func() {
				s, err := f.add(fmt.Sprintf("s%d", i), 0)
				if err != nil {
					if !strings.Contains(err.Error(), "every cluster IP in "+cidr) {
						t.Errorf("refused with %v", err)
					}
					return
				}
				made.Add(1)
				if !netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(s.Spec.ClusterIP)) {
					t.Errorf("%s is outside %s", s.Spec.ClusterIP, cidr)
				}
			})
		}
		running.Wait()
		if made.Load() != 61 {
			t.Errorf("%s took %d Services, want its 64 addresses less 3", cidr, made.Load())
		}
		f.expectBalanced()
	}
}

func TestRacingWritesLeaveClaimsBalanced(t *testing.T) {
	f := newFixture(t, "10.0.0.0/16")
	ctx := request.WithNamespace(t.Context(), "default")
	var updates atomic.Int32
	var running sync.WaitGroup
	for seed := range uint64(8) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				// Few names and few ports, so that most of these writes meet another, and many are refused.
				s := nodePortService(fmt.Sprintf("s%d", random.IntN(3)), firstNodePort+random.Int32N(4))
				setDefaults(s)
				if random.IntN(8) == 0 {
					_ = f.services.Delete(ctx, s.Namespace, s.Name, &metav1.DeleteOptions{})
					continue
				}
				// Like a patch, this builds each attempt afresh.
				next := rest.DefaultUpdatedObjectInfo(nil, func(context.Context, runtime.Object, runtime.Object) (runtime.Object, error) {
					return s.DeepCopy(), nil
				})
				if _, _, err := f.services.REST.Update(ctx, s.Name, next, nil, nil, true, &metav1.UpdateOptions{}); err == nil {
					updates.Add(1)
				}
			}
		})
	}
	running.Wait()
	if updates.Load() == 0 {
		t.Error("no write succeeded")
	}
	f.expectBalanced()
}

func TestOnlyAnAbandonedClaimIsTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "10.0.0.0/16")
		_, err := f.add("live", 30001)
		f.must(err)
		_, err = f.take(t.Context(), "30002", nodePortService("crashed", 30002))
		f.must(err)

		if _, err := f.add("early", 30002); !apierrors.IsInvalid(err) {
			t.Errorf("a young claim gave way: %v", err)
		}
		<-time.After(claimGrace)
		if _, err := f.add("thief", 30001); !apierrors.IsInvalid(err) {
			t.Errorf("the claim of a live Service gave way: %v", err)
		}
		_, err = f.add("heir", 30002)
		f.must(err)
		f.expectBalanced()
	})
}

func TestStartClaimsWhatRestoredServicesUse(t *testing.T) {
	f := newFixture(t, "10.0.0.0/16")
	s, err := f.add("restored", 30001)
	f.must(err)
	held, err := f.heldBy(t.Context(), s, valuesOf(&s.Spec))
	f.must(errors.Join(err, f.release(t.Context(), held...)))

	for _, task := range f.installed.StartTasks {
		f.must(task(t.Context()))
	}
	f.expectBalanced()
}

func TestTheKubernetesServiceComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "10.0.0.0/16")
		go f.installed.Loops[0](t.Context())
		synctest.Wait()
		f.must(f.services.Delete(t.Context(), "default", "kubernetes", &metav1.DeleteOptions{}))
		<-time.After(repairPeriod + time.Second)
		s, err := f.services.Get(t.Context(), "default", "kubernetes")
		f.must(err)
		if s.Spec.ClusterIP != "10.0.0.1" {
			t.Errorf("it has %s, want the range's first address", s.Spec.ClusterIP)
		}
	})
}
