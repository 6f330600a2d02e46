{{- $documents := list }}
{{- range regexSplit "(?m)^---$" .Values.yaml -1 }}
{{- with fromYaml . }}
{{- if .Error }}{{ fail .Error }}{{ end }}
{{- $documents = append $documents . }}
{{- end }}
{{- end }}
{{ dict "documents" $documents | toJson }}
