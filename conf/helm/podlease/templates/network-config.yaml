{{- if and .Values.enabled (include "podlease.isStandalone" .) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labels" . | nindent 2 }}
data:
  {{- dict "10-podlease.conflist" .Values.networkConfig | toYaml | nindent 2 }}
{{- end }}
