{{- if and .Values.enabled .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "podlease.serviceAccount" . | toYaml }}
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labels" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- include "podlease.strings" . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if and .Values.enabled .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  {{- include "podlease.readRules" . | nindent 2 }}
  {{- if include "podlease.hasAgent" . }}
  # They go in the namespace default, but a Role there would keep kubectl from pruning the chart.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
  {{- include "podlease.labels" . | nindent 2 }}
{{ include "podlease.grant" (dict "root" . "role" "podlease") }}
{{- end }}
