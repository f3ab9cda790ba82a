// Package apiserver runs a Kubernetes API server inside the process.
//
// It is made of the handlers of k8s.io/apiserver, the resources of package registry and a store.
// A server listens on loopback, and any number of them can run side by side.
package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/authn"
)

// Options configure a [Server]. The zero value gives an empty cluster in memory.
type Options struct {
	// Port is the loopback port to listen on. The default is a free one.
	Port uint16
	// ServiceCIDR holds the cluster IPs. The default is 10.96.0.0/12.
	ServiceCIDR netip.Prefix
	// Etcd, if set, keeps the objects instead of memory. It stays the caller's to close.
	Etcd *clientv3.Client
	// WebhookServices give the HOST:PORT at which the webhooks behind a Service listen.
	// Admission webhooks behind any other Service are skipped, with a warning to the client.
	WebhookServices map[types.NamespacedName]string
	// Middleware wraps the handling of every authenticated request, before authorization. The
	// request's context has its RequestInfo and user. The server's own requests bypass it.
	Middleware func(http.Handler) http.Handler
	// OnWrite sees each object that this server creates or updates, before the writer gets its answer.
	// It is called concurrently, and must be quick, and must not change or keep the object.
	OnWrite func(schema.GroupResource, metav1.Object)
	// Logger gets what the server has to say. The default discards it.
	Logger klog.Logger
}

// Server is a running API server.
type Server struct {
	address       netip.AddrPort
	caBundle      []byte
	authenticator *authn.Authenticator
	adminToken    string

	// stop ends the context of every request and goroutine.
	stop context.CancelFunc
	// interrupts unblock those goroutines, and releases run when they have all ended.
	interrupts, releases []func()
	running              sync.WaitGroup
	closing              sync.Once
}

// Start returns once the server answers and holds the objects that every cluster starts with.
// The context bounds only that: the server runs until Close.
func Start(ctx context.Context, opts Options) (_ *Server, err error) {
	opts.ServiceCIDR = cmp.Or(opts.ServiceCIDR, netip.MustParsePrefix("10.96.0.0/12")).Masked()
	if !opts.ServiceCIDR.IsValid() {
		return nil, errors.New("the Service CIDR is not valid")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	loopback := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), opts.Port)
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(loopback))
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(klog.NewContext(context.Background(), opts.Logger))
	s := &Server{address: listener.Addr().(*net.TCPAddr).AddrPort(), stop: stop}
	s.releases = append(s.releases, func() { _ = listener.Close() }) // closed already if it was served
	unbind := context.AfterFunc(ctx, stop)
	err = s.start(life, opts, listener)
	if !unbind() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the API server: %w", err), s.Close())
	}
	return s, nil
}

// Config gives a new configuration for an administrator's client, with no rate limit.
// It refers to no file, so it can be written out as a kubeconfig.
func (s *Server) Config() *rest.Config { return s.config(s.adminToken) }

// ConfigFor is like [Server.Config], for a user who has only the rights that RBAC grants.
func (s *Server) ConfigFor(name string, groups ...string) (*rest.Config, error) {
	if name == "" || name == user.APIServerUser {
		return nil, fmt.Errorf("%q cannot be the name of a user", name)
	}
	return s.config(s.authenticator.Grant(name, groups...)), nil
}

func (s *Server) config(token string) *rest.Config {
	return &rest.Config{
		Host:            "https://" + s.address.String(),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.caBundle},
		QPS:             -1,
	}
}

// Close ends all requests, watches included, and returns when the server's goroutines have.
func (s *Server) Close() error {
	s.closing.Do(func() {
		s.stop()
		for _, interrupt := range s.interrupts {
			interrupt()
		}
		s.running.Wait()
		for _, release := range s.releases {
			release()
		}
	})
	return nil
}
