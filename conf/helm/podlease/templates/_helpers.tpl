{{/* A helper that answers yes or no gives "true" or nothing. */}}

{{/* Also the selector's value, which the API never lets change. */}}
{{- define "podlease.daemonSet" -}}
{{ eq .Values.mode "standalone" | ternary "podlease" "podlease-host-local" }}
{{- end }}

{{- define "podlease.hasAgent" -}}
{{ if or (not .Values.restoreHostLocal) .Values.observeAfterRestore }}true{{ end }}
{{- end }}

{{- define "podlease.syncs" -}}
{{ if and (include "podlease.hasAgent" .) (or (eq .Values.mode "standalone") (.Values.sync).enabled) }}true{{ end }}
{{- end }}

{{- define "podlease.observes" -}}
{{ if or (eq .Values.mode "observe") .Values.restoreHostLocal }}true{{ end }}
{{- end }}

{{- define "podlease.swaps" -}}
{{ if and (eq .Values.mode "swap") (not .Values.restoreHostLocal) }}true{{ end }}
{{- end }}

{{- define "podlease.from1.30" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{- define "podlease.hasPolicy" -}}
{{ if .Values.admissionPolicy.enabled }}{{ include "podlease.from1.30" . }}{{ end }}
{{- end }}

{{/* Whether agents taint, now or until this upgrade has replaced them. */}}
{{- define "podlease.taints" -}}
{{- $taints := .Values.agent.taint }}
{{- range list "podlease" "podlease-host-local" }}
{{- $running := lookup "apps/v1" "DaemonSet" $.Release.Namespace . }}
{{- range dig "spec" "template" "spec" "containers" list $running }}
{{- $taints = or $taints (has "--taint" (.command | default list)) }}
{{- end }}
{{- end }}
{{- if $taints }}true{{ end }}
{{- end }}

{{/* A container that kubectl applied would outlive this release's change, and might undo it. */}}
{{- define "podlease.refuseLeftovers" -}}
{{- $name := include "podlease.daemonSet" . }}
{{- $wanted := dict "agent" (include "podlease.hasAgent" .) "keep-installed" (eq .Values.mode "swap") }}
{{- range dig "metadata" "managedFields" list (lookup "apps/v1" "DaemonSet" .Release.Namespace $name) }}
{{- $applied := ternary (dig "fieldsV1" "f:spec" "f:template" "f:spec" "f:containers" dict .) dict (has .manager (list "kubectl" "kubectl-client-side-apply")) }}
{{- range $container, $isWanted := $wanted }}
{{- if and (not $isWanted) (hasKey $applied (printf "k:{\"name\":%q}" $container)) }}
{{- fail (printf "kubectl applied the container %s, which Helm may leave running. Nodes go on leasing if you first run: kubectl -n %s delete daemonset %s" $container $.Release.Namespace $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The preset, under the values that override it. */}}
{{- define "podlease.node" -}}
{{- $preset := get (.Files.Get "presets.yaml" | fromYaml) .Values.preset -}}
binDir: {{ .Values.binDir | default $preset.binDir | toJson }}
confDir: {{ .Values.confDir | default $preset.confDir | toJson }}
runtimeEndpoint: {{ .Values.agent.runtimeEndpoint | default $preset.runtimeEndpoint | toJson }}
{{- end }}

{{/* A map with every value as a string, since --set turns the word true into a boolean. */}}
{{- define "podlease.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}{{ $_ := set $strings $key (toString $value) }}{{ end }}
{{- toYaml $strings }}
{{- end }}

{{- define "podlease.labels" -}}
labels:
  app.kubernetes.io/part-of: podlease
{{- end }}

{{- define "podlease.keptMetadata" -}}
{{ include "podlease.labels" . }}
{{- if .Values.rbac.keepOnUninstall }}
annotations:
  helm.sh/resource-policy: keep
{{- end }}
{{- end }}

{{- define "podlease.monitoringLabels" -}}
{{ include "podlease.strings" (merge (dict "app.kubernetes.io/part-of" "podlease") (.Values.monitoring.labels | default dict)) }}
{{- end }}

{{- define "podlease.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: podlease
    namespace: {{ toYaml .Release.Namespace }}
{{- end }}

{{- define "podlease.isOwnRequest" -}}
matchConditions:
  - name: from-podlease
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:podlease'
{{- end }}
