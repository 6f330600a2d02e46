# The resource in which each agent reports on its node. See docs/install.md.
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
    app.kubernetes.io/version: 0.2.0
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
