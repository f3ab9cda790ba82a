#!/bin/sh
# Writes zz_generated.openapi.go into the current folder. List every served version here,
# and every version whose types those embed.
set -eu

packages=k8s.io/kube-aggregator/pkg/apis/apiregistration/v1
for shared in api/resource apis/meta/v1 runtime util/intstr; do
	packages="$packages k8s.io/apimachinery/pkg/$shared"
done
for version in admissionregistration/v1 apps/v1 authentication/v1 authorization/v1 autoscaling/v1 autoscaling/v2 \
	batch/v1 certificates/v1 coordination/v1 core/v1 discovery/v1 events/v1 networking/v1 node/v1 policy/v1 rbac/v1 \
	resource/v1 scheduling/v1 scheduling/v1alpha3 storage/v1; do
	packages="$packages k8s.io/api/$version"
done

generator=$(go -C "$(dirname "$0")" tool -n openapi-gen)
# shellcheck disable=SC2086 # one argument for each package
"$generator" --output-dir . --output-pkg generated --output-file zz_generated.openapi.go --report-filename /dev/null $packages
