module example.com/operator

go 1.26.0

require (
	github.com/go-logr/logr v1.4.4
	github.com/isobar-k8s/isobar v0.0.0
	github.com/onsi/ginkgo/v2 v2.34.0
	github.com/onsi/gomega v1.44.0
	k8s.io/api v0.37.2
	k8s.io/apimachinery v0.37.2
	k8s.io/client-go v0.37.2
	sigs.k8s.io/controller-runtime v0.25.3
)
