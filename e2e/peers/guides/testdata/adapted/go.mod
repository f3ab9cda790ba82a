module example.com/adapted

go 1.26.0

require (
	github.com/isobar-k8s/isobar v0.0.0
	k8s.io/cloud-provider-aws v1.37.1
)
