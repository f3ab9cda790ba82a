#!/bin/sh
# Run as: isobar up --cloud aws -- ./test.sh
set -eu

# Without a running Isobar cluster this stops here, before helm can reach another.
isobar status

helm install web ./web --wait --timeout 1m

isobar trace default/web:80 --from 203.0.113.7
if isobar trace default/web:80 --from 198.51.100.7; then
	echo "the load balancer is open to everyone" >&2
	exit 1
fi

helm uninstall web --wait --timeout 1m
isobar leaks
