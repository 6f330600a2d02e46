apiVersion: v2
name: podlease
description: A CNI IPAM plugin that replaces host-local, heals its pool and explains every address
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.21.0-0"
keywords: [cni, ipam, networking]
