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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
  {{- include "podlease.labels" . | nindent 2 }}
{{ include "podlease.grant" (dict "root" . "role" "podlease") }}
---
# Events about Nodes belong in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlease-events
  namespace: default
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  {{- if include "podlease.hasAgent" . }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlease-events
  namespace: default
  {{- include "podlease.labels" . | nindent 2 }}
{{ include "podlease.grant" (dict "root" . "kind" "Role" "role" "podlease-events") }}
{{- end }}
