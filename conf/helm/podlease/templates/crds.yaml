{{- /* A template, since Helm installs what is in crds/ only at the first install. */}}
{{- if .Values.enabled -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.podlease.io
  {{- include "podlease.labels" . | nindent 2 }}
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
              {{- .Files.Get "schemas/node-report.json" | fromJson | toYaml | nindent 14 }}
---
{{- /* Claims are stored data, and would go with it. So it is there in every mode, and is never deleted. */}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressclaims.podlease.io
  {{- /* kubectl heeds no annotation, but it can select by this label. */}}
  {{- include "podlease.labelsWith" (dict "root" . "more" (dict "podlease.io/keep" "true")) | nindent 2 }}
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
              {{- .Files.Get "schemas/address-claim.json" | fromJson | toYaml | nindent 14 }}
{{- end }}
