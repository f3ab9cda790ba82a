package apiserver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	serverfilters "k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/discovery"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/lists"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/openapi"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/router"
)

// The Kubernetes version that is served, which is that of the k8s.io libraries.
const (
	major, minor = "1", "37"
	gitVersion   = "v" + major + "." + minor + ".2+isobar"
)

const (
	headerTimeout = 32 * time.Second
	// writeGrace is how long Close waits for a write, which a webhook can hold up.
	writeGrace = time.Second
	// maxStreams lets one connection carry the watches of a large cluster's simulated nodes.
	maxStreams = 2000
)

func (a *assembly) serve(ctx context.Context, listener net.Listener) error {
	certificate, err := a.keys.ServingCertificate()
	if err != nil {
		return fmt.Errorf("making the serving certificate: %w", err)
	}
	requests := &requestGroup{}
	server := &http.Server{
		Handler:           requests.track(finishWrites(ctx, a.filters(a.routes()))),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(a.opts.Logger), slog.LevelInfo),
	}
	a.running.Go(func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			a.opts.Logger.Error(err, "The API server stopped accepting connections")
		}
	})
	a.interrupts = append(a.interrupts, func() { _ = server.Close() }, requests.close)
	return nil
}

// filters wraps a handler in what every request passes. The last one added runs first.
func (a *assembly) filters(handler http.Handler) http.Handler {
	resolver := &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	isWatch := serverfilters.BasicLongRunningRequestCheck(sets.NewString("watch"), nil)

	handler = filters.WithAuthorization(handler, a.policy, a.codecs)
	if a.opts.Middleware != nil {
		handler = exceptLoopback(a.opts.Middleware(handler), handler)
	}
	handler = impersonation.WithImpersonation(handler, a.policy, a.codecs)
	handler = filters.WithAuthentication(handler, a.authenticator, filters.Unauthorized(a.codecs), nil, nil)
	handler = filters.WithWarningRecorder(handler)
	handler = filters.WithRequestDeadline(handler, nil, nil, isWatch, a.codecs, router.RequestTimeout)
	handler = filters.WithCacheControl(handler)
	handler = filters.WithRequestInfo(handler, resolver)
	handler = filters.WithRequestReceivedTimestamp(handler)
	handler = serverfilters.WithPanicRecovery(handler, resolver)
	return filters.WithAuditInit(handler) // nothing is audited, but the handlers need its context
}

// finishWrites lets a write outlast its client, and the server by a moment. The library would
// abandon it to a goroutine that nobody waits for, and log that to the process's standard error.
func finishWrites(life context.Context, handler http.Handler) http.Handler {
	writing, abandon := context.WithCancel(context.WithoutCancel(life))
	context.AfterFunc(life, func() { time.AfterFunc(writeGrace, abandon) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			r = r.WithContext(writing)
		}
		handler.ServeHTTP(w, r)
	})
}

func exceptLoopback(wrapped, plain http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, _ := request.UserFrom(r.Context()); caller.GetName() == user.APIServerUser {
			plain.ServeHTTP(w, r)
		} else {
			wrapped.ServeHTTP(w, r)
		}
	})
}

func (a *assembly) routes() http.Handler {
	others := a.otherRoutes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding") // on loopback, compression only costs time
		info, _ := request.RequestInfoFrom(r.Context())
		resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
		handler := a.builtIn.Handler(resource)
		if !info.IsResourceRequest {
			handler = others
		} else if handler == nil {
			handler = a.custom
		}
		if info.Verb == "list" {
			lists.ServeBuffered(handler, w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}

// otherRoutes serves what is not a resource.
func (a *assembly) otherRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", a.notFound())
	mux.Handle("GET /openapi/", &openapi.Handler{Models: a.models, BuiltIn: a.builtIn, Custom: a.custom.Established, NotFound: a.notFound()})
	groups := &discovery.Handler{Resources: a.resources, Serializer: a.codecs, Address: a.address.String(), NotFound: a.notFound()}
	for _, path := range []string{"/api", "/api/", "/apis", "/apis/"} {
		mux.Handle("GET "+path, groups)
	}
	for _, path := range []string{"/version", "/version/{$}"} {
		mux.HandleFunc("GET "+path, serveVersion)
	}
	stored := healthz.NamedCheck("storage", func(r *http.Request) error { return a.backend.Check(r.Context()) })
	healthz.InstallHandler(mux, healthz.PingHealthz, stored)
	healthz.InstallReadyzHandler(mux, healthz.PingHealthz, stored)
	healthz.InstallLivezHandler(mux, healthz.PingHealthz)
	return mux
}

// resources gives what is served now, built-in resources first.
func (a *assembly) resources() []discovery.Resource {
	return slices.Concat(a.builtIn.Describe(), a.custom.Describe())
}

func (a *assembly) notFound() http.Handler { return router.Refuse(a.codecs, http.StatusNotFound) }

func serveVersion(w http.ResponseWriter, _ *http.Request) {
	responsewriters.WriteRawJSON(http.StatusOK, version.Info{
		Major: major, Minor: minor, GitVersion: gitVersion,
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}, w)
}

// requestGroup lets Close wait for handlers, which closing an [http.Server] does not.
type requestGroup struct{ open sync.RWMutex }

func (g *requestGroup) track(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.open.TryRLock() {
			panic(http.ErrAbortHandler) // its connection is closed already
		}
		defer g.open.RUnlock()
		handler.ServeHTTP(w, r)
	})
}

// close waits for the running requests, and admits no more.
func (g *requestGroup) close() { g.open.Lock() }
