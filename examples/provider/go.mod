module example.com/provider

go 1.26.0

require (
	github.com/isobar-k8s/isobar v0.0.0
	github.com/onsi/ginkgo/v2 v2.34.0
	github.com/onsi/gomega v1.44.0
	github.com/spf13/pflag v1.0.10
	k8s.io/api v0.37.2
	sigs.k8s.io/yaml v1.6.0
)
