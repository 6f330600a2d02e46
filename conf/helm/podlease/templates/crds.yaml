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
{{- end }}
