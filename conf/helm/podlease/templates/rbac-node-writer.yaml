{{- /* With no right to give it is emptied, since a role that was left out might not be pruned. */}}
{{- if and .Values.enabled .Values.rbac.create -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease-node-writer
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  {{- if and (include "podlease.hasAgent" .) (include "podlease.mayWriteNodes" .) }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [podlease.io]
    resources: [nodereports]
    verbs: [create, patch, delete]
  {{- if .Values.agent.taint }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  {{- if include "podlease.hasClaims" . }}
  - apiGroups: [podlease.io]
    resources: [addressclaims]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [ippools]
    verbs: [get, list, watch, patch]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [overlappingrangeipreservations]
    verbs: [get, create, delete]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease-node-writer
  {{- include "podlease.labels" . | nindent 2 }}
{{ include "podlease.grant" (dict "root" . "role" "podlease-node-writer") }}
{{- end }}
