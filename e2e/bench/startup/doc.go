// Package startup compares the start of a cluster with that of kube-apiserver and etcd.
package startup
