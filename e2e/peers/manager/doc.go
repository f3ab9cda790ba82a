// Package manager runs the built cloud-controller-manager against a real
// kube-apiserver, under the roles and command lines that operators use.
package manager
