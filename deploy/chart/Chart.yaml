apiVersion: v2
name: isobar
description: Isobar's cloud controller manager, for Kubernetes on AWS or GCE
type: application
version: 0.1.0
