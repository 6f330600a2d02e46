apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease-node-writer
  {{- include "podlease.keptMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [get, patch]
  {{- if or (include "podlease.hasPolicy" .) (include "podlease.taints" .) }}
  # For the taint. An agent that sets none still removes one that another left.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease-node-writer
  {{- include "podlease.keptMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease-node-writer
{{ include "podlease.subjects" . }}
