# A custom role for the cloud controller manager's service account:
#
#   gcloud iam roles create isobar --project PROJECT --file gce.yaml
#
# On a shared VPC, create it in the host project too, with the last two groups.
# Leave out a group whose feature the cluster does not use. Listing orphans
# needs the list permissions of both kinds of load balancer.
title: Isobar cloud controller manager
description: Reads VMs, and manages the load balancers and routes of a Kubernetes cluster.
stage: GA
includedPermissions:
  # Start-up, Nodes and pod CIDRs. Only a project given by number needs projects.get,
  # in that project.
  - compute.instances.get
  - compute.instances.list
  - compute.projects.get
  - compute.zones.list

  # All load balancers.
  - compute.addresses.get
  - compute.addresses.list
  - compute.forwardingRules.create
  - compute.forwardingRules.delete
  - compute.forwardingRules.get
  - compute.forwardingRules.list
  - compute.instances.use
  - compute.regionOperations.get

  # External load balancers.
  - compute.addresses.create
  - compute.addresses.delete
  - compute.addresses.use
  - compute.httpHealthChecks.create
  - compute.httpHealthChecks.delete
  - compute.httpHealthChecks.get
  - compute.httpHealthChecks.list
  - compute.httpHealthChecks.update
  - compute.httpHealthChecks.useReadOnly
  - compute.targetPools.addHealthCheck
  - compute.targetPools.addInstance
  - compute.targetPools.create
  - compute.targetPools.delete
  - compute.targetPools.get
  - compute.targetPools.list
  - compute.targetPools.removeHealthCheck
  - compute.targetPools.removeInstance
  - compute.targetPools.use

  # Internal load balancers.
  - compute.addresses.createInternal
  - compute.addresses.deleteInternal
  - compute.addresses.useInternal
  - compute.healthChecks.create
  - compute.healthChecks.delete
  - compute.healthChecks.get
  - compute.healthChecks.list
  - compute.healthChecks.update
  - compute.healthChecks.useReadOnly
  - compute.instanceGroups.create
  - compute.instanceGroups.delete
  - compute.instanceGroups.get
  - compute.instanceGroups.list
  - compute.instanceGroups.update
  - compute.instanceGroups.use
  - compute.regionBackendServices.create
  - compute.regionBackendServices.delete
  - compute.regionBackendServices.get
  - compute.regionBackendServices.list
  - compute.regionBackendServices.update
  - compute.regionBackendServices.use
  - compute.zoneOperations.get

  # The network and its firewalls. Only a cluster without subnetwork-name needs
  # networks.get and subnetworks.list.
  - compute.firewalls.create
  - compute.firewalls.delete
  - compute.firewalls.get
  - compute.firewalls.list
  - compute.firewalls.update
  - compute.globalOperations.get
  - compute.networks.get
  - compute.networks.updatePolicy
  - compute.networks.use
  - compute.subnetworks.list
  - compute.subnetworks.use

  # Routes, with --configure-cloud-routes.
  - compute.routes.create
  - compute.routes.delete
  - compute.routes.list
