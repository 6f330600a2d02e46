{{- if and .Values.monitoring.enabled (include "podlease.hasAgent" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  labels:
    {{- include "podlease.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "podlease.daemonSet" . }}
  podMetricsEndpoints:
    - port: metrics
      path: /metrics
      interval: {{ toYaml .Values.monitoring.interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
---
{{- $rules := concat (.Files.Get "alerts/agent.yaml" | fromYamlArray) (.Files.Get "alerts/leases.yaml" | fromYamlArray) }}
{{- if include "podlease.swaps" . }}
{{- $rules = concat $rules (.Files.Get "alerts/swap.yaml" | fromYamlArray) }}
{{- end }}
{{- range $rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $.Values.monitoring.runbookURL (lower .alert)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  labels:
    {{- include "podlease.monitoringLabels" . | nindent 4 }}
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
  labels:
    {{- merge (include "podlease.monitoringLabels" . | fromYaml) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  podlease.json: |
    {{- .Files.Get "dashboards/podlease.json" | trim | nindent 4 }}
{{- end }}
