# From the checkout's root:
#
#   docker build -f deploy/Dockerfile --build-arg VERSION=$(git describe --always) -t IMAGE .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags grpcnotrace \
    -ldflags "-s -w -X github.com/isobar-k8s/isobar/internal/version.release=$VERSION" \
    -o /out/ ./cmd/cloud-controller-manager
# Manifests that name upstream's program find ours there.
RUN mkdir /out/bin && ln -s /cloud-controller-manager /out/bin/aws-cloud-controller-manager

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
# As in upstream's images there is no USER, so that files mounted from the host
# stay readable after a swap. The chart runs it as 65532.
ENTRYPOINT ["/cloud-controller-manager"]
