# The resources in which each agent reports on its node, and claims addresses. See docs/install.md.
#
# Deleting the second deletes every claim, after which running pods' addresses can be given out again.
# To delete only the first: kubectl delete -f crds.yaml -l '!podlease.io/keep'
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.podlease.io
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
spec:
  group: podlease.io
  scope: Cluster
  names:
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Mode, type: string, jsonPath: .status.mode }
        - { name: Server, type: string, jsonPath: .status.server }
        - { name: Free, type: integer, jsonPath: .status.free }
        - { name: Leaked, type: integer, jsonPath: .status.leaked }
        - { name: Problems, type: integer, jsonPath: .status.problems }
        - { name: Looked, type: date, jsonPath: .status.time }
        - { name: Network, type: string, jsonPath: .status.podNetwork, priority: 1 }
        - { name: Error, type: string, jsonPath: .status.error, priority: 1 }
      schema:
        openAPIV3Schema:
          type: object
          required: [status]
          properties:
            status:
              description: What podlease's agent last saw on its node. A figure that is missing
                is not known.
              properties:
                error:
                  description: Why the agent could not look at the node. The report then has no
                    rows.
                  nullable: true
                  type: string
                findings:
                  description: The findings of `podlease doctor`, the most urgent first.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                free:
                  description: The free addresses in that network's fullest range set, up to 4294967295.
                  minimum: 0
                  nullable: true
                  type: integer
                leaked:
                  description: The leased addresses whose pods are gone, in all networks.
                  minimum: 0
                  nullable: true
                  type: integer
                leases:
                  description: The leases that are not live, the leaked ones first.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                mode:
                  description: The chart's mode for this node.
                  nullable: true
                  type: string
                omitted:
                  description: How many rows of each list were left out to keep the report small.
                  properties:
                    findings:
                      minimum: 0
                      type: integer
                    leases:
                      minimum: 0
                      type: integer
                    pools:
                      minimum: 0
                      type: integer
                    refusals:
                      minimum: 0
                      type: integer
                  type: object
                podNetwork:
                  description: The network that the runtime uses for pods.
                  nullable: true
                  type: string
                pools:
                  description: The rows of `podlease status`, the pod network's first.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                problems:
                  description: How many problems `podlease doctor` finds.
                  minimum: 0
                  nullable: true
                  type: integer
                refusals:
                  description: The ADDs that were refused in the last hour, the latest first.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type: array
                server:
                  description: 'The program that gives that network its addresses: podlease or host-local.'
                  nullable: true
                  type: string
                time:
                  description: When the agent looked at the node.
                  format: date-time
                  type: string
              required:
              - time
              type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressclaims.podlease.io
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
    podlease.io/keep: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: podlease.io
  scope: Cluster
  names:
    kind: AddressClaim
    listKind: AddressClaimList
    plural: addressclaims
    singular: addressclaim
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Address, type: string, jsonPath: .spec.address }
        - { name: Network, type: string, jsonPath: .spec.holder.network }
        - { name: Node, type: string, jsonPath: .spec.holder.node }
        - { name: Namespace, type: string, jsonPath: .spec.holder.pod.namespace }
        - { name: Pod, type: string, jsonPath: .spec.holder.pod.name }
        - { name: Since, type: date, jsonPath: .spec.since }
        - { name: Interface, type: string, jsonPath: .spec.holder.interface, priority: 1 }
        - { name: Sticky for, type: string, jsonPath: .spec.stickyFor, priority: 1 }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              description: One address of a cluster-wide pool, or of a perNode range. No second
                claim can have its name.
              properties:
                address:
                  type: string
                holder:
                  description: Who has the address. Without one the claim is free, and is only kept
                    for stickyFor.
                  nullable: true
                  properties:
                    agentBootId:
                      description: The same boot as the agent saw it, if that differs, as where
                        nodes are containers.
                      nullable: true
                      type: string
                    bootId:
                      description: The boot in which the ADD ran.
                      nullable: true
                      type: string
                    containerId:
                      description: Under Kubernetes, the id of the pod's sandbox.
                      type: string
                    evidence:
                      description: What lets the node prove that the sandbox is dead. It is JSON
                        with numbers of 64 bits.
                      type: string
                    interface:
                      type: string
                    machineId:
                      nullable: true
                      type: string
                    network:
                      description: The config's name.
                      type: string
                    node:
                      type: string
                    nonce:
                      description: A decimal number that is greater for each ADD of this interface
                        in one boot.
                      type: string
                    outlastsBoot:
                      description: Whether the config says that reclaim is never, so that a reboot
                        does not end the claim.
                      type: boolean
                    pod:
                      nullable: true
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        uid:
                          type: string
                      required:
                      - namespace
                      - name
                      - uid
                      type: object
                    store:
                      description: The directory on the node that has the lease.
                      type: string
                  required:
                  - node
                  - network
                  - store
                  - containerId
                  - interface
                  - nonce
                  - evidence
                  type: object
                networkName:
                  description: The config's network_name, which may be empty. For a perNode range
                    it is the config's name.
                  type: string
                range:
                  description: The cluster-wide range from which it was taken.
                  nullable: true
                  properties:
                    first:
                      type: string
                    last:
                      type: string
                    size:
                      description: How many of its addresses may be leased, up to 4294967295.
                      minimum: 0
                      type: integer
                  required:
                  - first
                  - last
                  - size
                  type: object
                since:
                  description: When it was taken, or became free.
                  format: date-time
                  type: string
                stickyFor:
                  description: The namespace, name and interface of the pod for which the address
                    is kept afterwards.
                  nullable: true
                  type: string
              required:
              - networkName
              - address
              - since
              type: object
