{{- if eq .Values.mode "standalone" }}
{{- if not (.Values.networkConfig | default "" | fromJson).plugins }}
{{- fail "networkConfig must be a JSON object with a list of plugins" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlease
  namespace: {{ toYaml .Release.Namespace }}
  {{- include "podlease.labels" . | nindent 2 }}
data:
  {{- dict "10-podlease.conflist" .Values.networkConfig | toYaml | nindent 2 }}
{{- end }}
