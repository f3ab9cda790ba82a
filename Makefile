# One set of flags for every target, so that they share the build cache.
export CGO_ENABLED := 0
# gRPC's trace pages run templates, and a program that does so keeps every unused
# method of the cloud SDKs. Without them the controller manager is half the size.
TAGS := grpcnotrace
export GOFLAGS := $(GOFLAGS) -trimpath -tags=$(TAGS)

# Both cloud SDKs would otherwise call the link-local metadata address.
export AWS_EC2_METADATA_DISABLED := true
export GCE_METADATA_HOST := 127.0.0.1:1

# Where the linter and the peers are installed.
ISOBAR_CACHE ?= $(HOME)/.cache/isobar
export ISOBAR_CACHE
# The linter caches findings with their paths, so two checkouts must not share its cache.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
# The folder that holds ingress-nginx-aws.yaml and guestbook.yaml.
MANIFESTS ?= $(ISOBAR_CACHE)/manifests
export ISOBAR_MANIFESTS := $(abspath $(MANIFESTS))

# The benchmarks to run, as a pattern; the runs per contender; a factor on the size of the work.
ROW ?= .
RUNS ?= 3
SCALE ?= 1
# Each benchmark appends its result here, and the last of each is reported.
RESULTS ?= docs/performance.jsonl
# The random runs per cloud of `make chaos`.
SEEDS ?= 1000
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST ?= dist

CONDA := $(ISOBAR_CACHE)/conda
CONDA_PACKAGES := golangci-lint=2.12.2 kubernetes-client=1.34.3 kubernetes-server=1.34.3 \
	kubernetes-helm=4.2.0 moto=5.1.22 flask flask-cors
# Each of these modules names one peer in a tool directive.
PEER_MODULES := $(dir $(wildcard e2e/peers/modules/*/go.mod))

.PHONY: run build test lint test-peers peers bench chaos dist

run: build
	bin/isobar up

build:
	go build -o bin/ ./cmd/...

test:
	go test ./...

lint: $(CONDA)/bin/golangci-lint
	go vet -tags $(TAGS),peers ./...
	$(CONDA)/bin/golangci-lint run

test-peers: peers
	go test -tags $(TAGS),peers -timeout 20m ./e2e/peers/...

bench: peers
	ISOBAR_BENCH_RUNS=$(RUNS) ISOBAR_BENCH_SCALE=$(SCALE) ISOBAR_BENCH_RESULTS=$(abspath $(RESULTS)) \
		go test -tags $(TAGS),peers -p 1 -timeout 0 -run "^$$" -bench '$(ROW)' -benchtime 1x ./e2e/bench/...
	go run ./e2e/bench/report $(RESULTS) docs/performance.md docs/performance.svg

chaos:
	go test -v -timeout 0 -parallel 16 ./e2e/chaos -chaos.full -chaos.seeds $(SEEDS)
	go test ./providers/aws -run Crashes -every-crash
	go test ./providers/gce -run Random -seeds 150
	CGO_ENABLED=1 go test -race -timeout 0 ./e2e/chaos -chaos.seeds 20

dist: $(PLATFORMS:%=dist-%)

dist-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build \
		-ldflags '-s -w -X github.com/isobar-k8s/isobar/internal/version.release=$(VERSION)' -o $(DIST)/$*/ ./cmd/...
	cp LICENSE $(DIST)/$*/
	tar -C $(DIST)/$* -czf $(DIST)/isobar-$(VERSION)-$*.tar.gz LICENSE isobar cloud-controller-manager
	rm -r $(DIST)/$*

peers: build $(CONDA)/bin/golangci-lint
	for module in $(PEER_MODULES); do GOBIN=$(ISOBAR_CACHE)/bin go -C $$module install tool || exit; done

$(CONDA)/bin/golangci-lint:
	micromamba create --yes --quiet --prefix $(CONDA) --channel conda-forge $(CONDA_PACKAGES)
