version: "2"

run:
  build-tags: [grpcnotrace, peers]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - forbidigo
    - funlen
    - ginkgolinter
    - gochecknoglobals
    - gocognit
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: it cannot be imported without replace lines
        interface:
          files: ["**/cloudprovider/*.go"]
          deny:
            - {pkg: github.com/aws, desc: the interface imports no cloud SDK}
            - {pkg: cloud.google.com, desc: the interface imports no cloud SDK}
            - {pkg: k8s.io/apiserver, desc: the interface imports no server}
            - {pkg: github.com/isobar-k8s/isobar/controlplane, desc: imports point towards the interface}
            - {pkg: github.com/isobar-k8s/isobar/providers, desc: imports point towards the interface}
            - {pkg: github.com/isobar-k8s/isobar/fake, desc: imports point towards the interface}
        providers:
          files: ["**/providers/**", "!$test"]
          deny:
            - {pkg: github.com/isobar-k8s/isobar/controlplane, desc: a provider knows only cloudprovider}
            - {pkg: github.com/isobar-k8s/isobar/fake, desc: a provider knows only cloudprovider}
        controlplane:
          files: ["**/controlplane/**", "!$test"]
          deny:
            - {pkg: github.com/isobar-k8s/isobar/providers, desc: the control plane knows only cloudprovider}
            - {pkg: github.com/isobar-k8s/isobar/fake, desc: the control plane knows only cloudprovider}
        manager:
          files: ["**/controlplane/manager/**", "**/controlplane/controllers/**", "**/cmd/cloud-controller-manager/**", "!$test"]
          deny:
            - {pkg: github.com/isobar-k8s/isobar/controlplane/apiserver, desc: production links no API server}
            - {pkg: github.com/isobar-k8s/isobar/fake/, desc: production links no simulator}
        simulators:
          files: ["**/fake/*/internal/**", "!$test"]
          deny:
            - {pkg: github.com/isobar-k8s/isobar/providers, desc: a simulator shares no logic with the provider that it tests}
        cloud-neutral:
          files: ["**/fake/*.go", "**/fake/{cluster,internal,kubelet,sim}/**", "!$test"]
          deny:
            - {pkg: github.com/aws, desc: a test on the fake cloud compiles no cloud SDK}
            - {pkg: cloud.google.com, desc: a test on the fake cloud compiles no cloud SDK}
            - {pkg: github.com/isobar-k8s/isobar/providers, desc: a test on the fake cloud compiles no cloud SDK}
            - {pkg: github.com/isobar-k8s/isobar/fake/aws, desc: a test on the fake cloud compiles no cloud SDK}
            - {pkg: github.com/isobar-k8s/isobar/fake/gce, desc: a test on the fake cloud compiles no cloud SDK}
        aws:
          files: ["**/aws/**"]
          deny:
            - {pkg: cloud.google.com, desc: a test on AWS compiles no GCE}
        gce:
          files: ["**/gce/**"]
          deny:
            - {pkg: github.com/aws, desc: a test on GCE compiles no AWS}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^time\.Sleep$
          msg: wait on a condition or on the injected clock
        - pattern: ^t\.Skip(f|Now)?$
          msg: a missing peer fails its test
    funlen:
      lines: 80
      statements: 50
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Specs and tables are long by nature, and Ginkgo registers them in globals.
      - path: (_test\.go$|^e2e/)
        linters: [funlen, gochecknoglobals, gocognit]
      - path: (_test\.go$|^e2e/)
        text: dot.imports|ST1001

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/isobar-k8s/isobar]
