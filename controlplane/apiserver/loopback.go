package apiserver

import (
	"errors"

	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// loopback is the server as a client of itself. It connects at its first request.
type loopback struct {
	typed      kubernetes.Interface
	dynamic    dynamic.Interface
	extensions clientset.Interface
}

func newLoopback(config *rest.Config) (*loopback, error) {
	config.WarningHandlerWithContext = rest.NoWarnings{}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var l loopback
	var errs [3]error
	l.typed, errs[0] = kubernetes.NewForConfigAndClient(config, transport)
	l.dynamic, errs[1] = dynamic.NewForConfigAndClient(config, transport)
	l.extensions, errs[2] = clientset.NewForConfigAndClient(config, transport)
	return &l, errors.Join(errs[:]...)
}
