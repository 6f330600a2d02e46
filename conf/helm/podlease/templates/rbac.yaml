apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.keptMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease
  {{- include "podlease.keptMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
  {{- include "podlease.keptMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease
{{ include "podlease.subjects" . }}
---
# Events about Nodes belong in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlease-events
  namespace: default
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlease-events
  namespace: default
  {{- include "podlease.labels" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podlease-events
{{ include "podlease.subjects" . }}
