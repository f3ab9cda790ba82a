# The image that you built from deploy/Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []

# aws or gce. Required.
provider: ""
# The content of the cloud config file, if one is needed. It is kept in a Secret.
cloudConfig: ""
# Further flags. When you replace upstream, give the ones that it runs with:
# --cluster-name and --cluster-cidr decide which cloud resources are adopted.
# The chart overrides --cloud-provider, --secure-port, --use-service-account-credentials
# and, with cloudConfig, --cloud-config.
args: []
env: []

# With true, the chart holds a Job that runs `plan` and roles that can only
# read, instead of the controller manager.
plan: false

# At most one per Node that nodeSelector matches: with more, an upgrade stalls.
replicas: 2
securePort: 10258
resources:
  requests:
    cpu: 100m
    memory: 128Mi
# These instances usually hold the cloud permissions.
nodeSelector:
  node-role.kubernetes.io/control-plane: ""
# The Pods must run before any Node is initialised or has a pod network.
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
serviceAccountAnnotations: {}
