{{- /* All that `kubectl podlease` needs for looking. It gives no way to change or to run anything. */}}
{{- if and .Values.enabled .Values.rbac.create -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease-on-call
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  - apiGroups: [podlease.io]
    resources: [nodereports, addressclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods, events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [ippools, overlappingrangeipreservations]
    verbs: [list]
---
# RBAC cannot pick pods by their labels, so this opens the logs of the whole namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlease-on-call
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: podlease-on-call
  {{- if eq $kind "Role" }}
  namespace: {{ toYaml $.Release.Namespace }}
  {{- end }}
  {{- include "podlease.labels" $ | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: podlease-on-call
subjects:
  {{- range ($.Values.onCall).groups }}
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ toJson . }} }
  {{- end }}
  {{- range ($.Values.onCall).users }}
  - { apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ toJson . }} }
  {{- end }}
{{- end }}
{{- end }}
