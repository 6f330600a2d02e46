{{/*
What a policy applies to. Takes the root context, an account and perhaps another, a group, its version,
operations and resources. The fields that the API server would fill in are spelled out, or each
server-side apply would show a change.
*/}}
{{- define "podlease.policyScope" -}}
failurePolicy: Fail
matchConstraints:
  matchPolicy: Equivalent
  namespaceSelector: {}
  objectSelector: {}
  resourceRules:
    - apiGroups: [{{ .group | default "" | toJson }}]
      apiVersions: [{{ .version | default "v1" }}]
      operations: [{{ .operations }}]
      resources: [{{ .resources }}]
      scope: "*"
matchConditions:
  - name: from-podlease
    {{- $prefix := printf "system:serviceaccount:%s" .root.Release.Namespace }}
    {{- if .otherAccount }}
    expression: request.userInfo.username in ['{{ $prefix }}:{{ .account }}', '{{ $prefix }}:{{ .otherAccount }}']
    {{- else }}
    expression: request.userInfo.username == '{{ $prefix }}:{{ .account }}'
    {{- end }}
{{- end }}

{{/*
Lets an account change nothing in a Node but podlease's condition and taint. Takes the root context,
the account, and one more rule with its message.
*/}}
{{- define "podlease.nodePolicy" -}}
{{ include "podlease.policyScope" (dict "root" .root "account" .account "operations" "UPDATE" "resources" "nodes, nodes/status") }}
variables:
  - name: both
    expression: "[dyn(object), dyn(oldObject)]"
  # The server itself rewrites managedFields at each change.
  - name: exempt
    expression: "{'metadata': 'managedFields', 'spec': 'taints', 'status': 'conditions'}"
  - name: conditions
    expression: variables.both.map(node, node.?status.?conditions.orValue([]))
  - name: taints
    expression: variables.both.map(node, node.?spec.?taints.orValue([]))
  - name: otherConditions
    expression: >-
      variables.conditions.map(conditions, conditions
        .filter(condition, condition.?type.orValue('') != 'PodAddressesUnavailable'))
  - name: otherTaints
    expression: >-
      variables.taints.map(taints, taints.filter(taint,
        taint.key != 'podlease/pod-addresses-unavailable' || taint.effect != 'NoSchedule' || has(taint.value)))
validations:
  - expression: {{ toJson .rule }}
    message: {{ .message }}
    reason: Forbidden
  # It names no field, so that it also covers those that Kubernetes adds later.
  - expression: >-
      variables.exempt.all(part, variables.both.all(node, node[part].all(field,
        field == variables.exempt[part] || variables.both[0][part][?field] == variables.both[1][part][?field])))
    message: podlease may change nothing in a Node but its own condition and taint
    reason: Forbidden
  - expression: variables.otherConditions[0] == variables.otherConditions[1]
    message: podlease may change no condition but PodAddressesUnavailable
    reason: Forbidden
  - expression: variables.otherTaints[0] == variables.otherTaints[1]
    message: podlease may change no taint but podlease/pod-addresses-unavailable:NoSchedule
    reason: Forbidden
{{- end }}
