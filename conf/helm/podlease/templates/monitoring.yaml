{{- if and .Values.enabled .Values.monitoring.enabled (include "podlease.hasAgent" .) -}}
{{- $groups := include "podlease.groups" . | fromYamlArray }}
{{- $labels := .Values.monitoring.labels | default dict -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labelsWith" (dict "root" . "more" $labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: podlease
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: {{ toYaml .Values.monitoring.interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_podlease_io_mode]
          targetLabel: mode
{{- if include "podlease.hasClaims" . }}
---
# The controller has its own, since the alerts tell it from the agents by the name of the job.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: podlease-controller
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labelsWith" (dict "root" . "name" "podlease-controller" "more" $labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podlease-controller
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: {{ toYaml .Values.monitoring.interval }}
{{- end }}
---
{{- $rules := concat (.Files.Get "alerts/agent.yaml" | fromYamlArray) (.Files.Get "alerts/leases.yaml" | fromYamlArray) }}
{{- if has "swap" (pluck "hostLocal" (first $groups) (last $groups)) }}
{{- $rules = concat $rules (.Files.Get "alerts/swap.yaml" | fromYamlArray) }}
{{- end }}
{{- if include "podlease.hasClaims" . }}
{{- $rules = concat $rules (.Files.Get "alerts/controller.yaml" | fromYamlArray) }}
{{- end }}
{{- range $rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $.Values.monitoring.runbookURL (lower .alert)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labelsWith" (dict "root" . "more" $labels) | nindent 2 }}
spec:
  groups:
    - name: podlease
      rules:
        {{- toYaml $rules | nindent 8 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlease-dashboard
  namespace: {{ .Values.monitoring.dashboardNamespace | default .Release.Namespace | toYaml }}
  {{- include "podlease.labelsWith" (dict "root" . "more" (merge dict $labels (dict "grafana_dashboard" "1"))) | nindent 2 }}
data:
  podlease.json: |
    {{- .Files.Get "dashboards/podlease.json" | trim | nindent 4 }}
{{- end }}
