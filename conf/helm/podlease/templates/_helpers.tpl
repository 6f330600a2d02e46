{{/* A helper that answers yes or no gives "true" or nothing. */}}

{{/*
The groups of nodes, each of which has a DaemonSet: all that `mode` applies to, and the canaries.
A DaemonSet's name is also its selector's value, which the API never lets change.
*/}}
{{- define "podlease.groups" -}}
{{- $values := .Values }}
{{- $main := dict "mode" $values.mode "nodeSelector" $values.nodeSelector "affinity" $values.affinity }}
{{- $_ := set $main "name" (eq $values.mode "standalone" | ternary "podlease" "podlease-host-local") }}
{{- $groups := list $main }}
{{- with $values.canary.mode }}
{{- $selector := merge dict $values.canary.nodeSelector ($values.nodeSelector | default dict) }}
{{- $groups = append $groups (dict "name" "podlease-canary" "mode" . "nodeSelector" $selector "affinity" $values.affinity) }}
{{- $_ := set $main "affinity" (include "podlease.affinityWithoutCanaries" $ | fromYaml) }}
{{- end }}
{{- $wantsClaims := $values.clusterPools.enabled }}
{{- $isConfined := and $values.rbac.create (not (empty (include "podlease.hasPolicy" $))) }}
{{- range $groups }}
{{- $removes := eq .mode "remove" }}
{{- $restores := or $removes (not (empty $values.restoreHostLocal)) }}
{{- $_ := set . "hostLocal" ($restores | ternary "restore" (eq .mode "swap" | ternary "swap" "revert")) }}
{{- $_ := set . "hasAgent" (and (not $removes) $values.agent.enabled) }}
{{- $_ := set . "syncs" (and (not $removes) (or (eq .mode "standalone") ($values.sync).enabled)) }}
{{- $_ := set . "claims" (and .hasAgent (kindIs "bool" $wantsClaims | ternary $wantsClaims (and .syncs $isConfined))) }}
{{- $_ := set . "observes" (or $restores (eq .mode "observe")) }}
{{- $_ := set . "shownMode" (and .observes (has .mode (list "heal" "swap")) | ternary "observe" .mode) }}
{{- end }}
{{- toYaml $groups }}
{{- end }}

{{/* A node is no canary if it lacks any one of the labels, so each term becomes one for each label. */}}
{{- define "podlease.affinityWithoutCanaries" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := list }}
{{- range $term := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity }}
{{- range $key, $value := $.Values.canary.nodeSelector }}
{{- $rule := dict "key" $key "operator" "NotIn" "values" (list (toString $value)) }}
{{- $rules := append ($term.matchExpressions | default list) $rule }}
{{- $terms = append $terms (set (deepCopy $term) "matchExpressions" $rules) }}
{{- end }}
{{- end }}
{{- $nodeAffinity := set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms) }}
{{- set $affinity "nodeAffinity" $nodeAffinity | toYaml }}
{{- end }}

{{/* Every name that a DaemonSet can have, since an agent's successor may come from other values. */}}
{{- define "podlease.daemonSetNames" -}}
[podlease, podlease-host-local, podlease-canary]
{{- end }}

{{- define "podlease.hasAgent" -}}
{{ range include "podlease.groups" . | fromYamlArray }}{{ if .hasAgent }}true{{ end }}{{ end }}
{{- end }}

{{- define "podlease.hasClaims" -}}
{{ range include "podlease.groups" . | fromYamlArray }}{{ if .claims }}true{{ end }}{{ end }}
{{- end }}

{{- define "podlease.isStandalone" -}}
{{ if has "standalone" (list .Values.mode .Values.canary.mode) }}true{{ end }}
{{- end }}

{{- define "podlease.from1.30" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{- define "podlease.hasPolicy" -}}
{{ if .Values.admissionPolicy.enabled }}{{ include "podlease.from1.30" . }}{{ end }}
{{- end }}

{{/* RBAC cannot confine a token to its own Node, so with no policy this takes the operator's word. */}}
{{- define "podlease.mayWriteNodes" -}}
{{ if or (include "podlease.hasPolicy" .) .Values.rbac.allowUnconfined }}true{{ end }}
{{- end }}

{{/* The preset, under the values that override it. */}}
{{- define "podlease.node" -}}
{{- $preset := get (.Files.Get "presets.yaml" | fromYaml) .Values.preset }}
{{- $socket := .Values.agent.runtimeEndpoint | default $preset.runtimeEndpoint | default "" -}}
binDir: {{ .Values.binDir | default $preset.binDir | toJson }}
confDir: {{ .Values.confDir | default $preset.confDir | toJson }}
socket: {{ regexReplaceAll "^(unix://)?(/var)?/run/" $socket "/run/" | trimPrefix "unix://" | toJson }}
dataDirs: {{ concat ($preset.dataDirs | default list) (.Values.extraDataDirs | default list) | uniq | toJson }}
isPlainContainerd: {{ empty $preset.runtimeEndpoint }}
{{- end }}

{{- define "podlease.serviceAccount" -}}
{{ .Values.serviceAccount.name | default "podlease" }}
{{- end }}

{{/* A map with every value as a string, since --set turns the word true into a boolean. */}}
{{- define "podlease.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}{{ $_ := set $strings $key (toString $value) }}{{ end }}
{{- toYaml $strings }}
{{- end }}

{{/* Takes the root context, a name, and more labels. The chart's own cannot be overridden. */}}
{{- define "podlease.podLabels" -}}
{{- $own := dict "app.kubernetes.io/name" (.name | default "podlease") "app.kubernetes.io/part-of" "podlease" }}
{{- $_ := set $own "app.kubernetes.io/instance" .root.Release.Name }}
{{- $_ := set $own "app.kubernetes.io/version" .root.Chart.AppVersion }}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- include "podlease.strings" (merge $own (.more | default dict) (.root.Values.commonLabels | default dict)) }}
{{- end }}

{{/* The same, for any other object. On a pod, the chart's version would cause needless restarts. */}}
{{- define "podlease.labelsWith" -}}
{{- $chart := printf "podlease-%s" .root.Chart.Version | replace "+" "_" | trunc 63 -}}
labels:
  {{- set (include "podlease.podLabels" . | fromYaml) "helm.sh/chart" $chart | toYaml | nindent 2 }}
{{- end }}

{{- define "podlease.labels" -}}
{{ include "podlease.labelsWith" (dict "root" .) }}
{{- end }}

{{/* Takes the root context, the role's name and the account's. */}}
{{- define "podlease.grant" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "podlease.serviceAccount" .root) | toYaml }}
    namespace: {{ toYaml .root.Release.Namespace }}
{{- end }}

{{- define "podlease.readRules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
# To tell a Node that will get another agent from one that will not.
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: {{ include "podlease.daemonSetNames" . }}
  verbs: [get]
{{- end }}

{{/*
A term of node affinity for a pod that may run anywhere. Takes the nodeSelector, whose nodes have the
image, though there may be none.
*/}}
{{- define "podlease.preferChosenNodes" -}}
- weight: 100
  preference:
    matchExpressions:
      {{- range $key, $value := . }}
      - { key: {{ toJson $key }}, operator: In, values: [{{ toString $value | toJson }}] }
      {{- end }}
{{- end }}
