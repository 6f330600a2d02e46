{{- if and .Values.enabled (include "podlease.hasPolicy" .) -}}
{{- $account := include "podlease.serviceAccount" . }}
{{- $claimed := "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])" }}
{{- /* Argo CD applies an earlier wave before the rights, and prunes it after them. */}}
{{- $metadata := printf "%s\nannotations:\n  argocd.argoproj.io/sync-wave: \"-1\"" (include "podlease.labels" .) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-nodes
  {{- $metadata | nindent 2 }}
spec:
  {{- $rule := printf "%s == [object.metadata.name]" $claimed }}
  {{- $message := "podlease may change only the Node that its token names" }}
  {{- include "podlease.nodePolicy" (dict "root" . "account" $account "rule" $rule "message" $message) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-events
  {{- $metadata | nindent 2 }}
spec:
  {{- include "podlease.policyScope" (dict "root" . "account" $account "operations" "CREATE, UPDATE" "resources" "events") | nindent 2 }}
  variables:
    - name: claimed
      expression: {{ $claimed }}
    - name: about
      expression: object.involvedObject
  validations:
    # kubectl describe finds a Node's events by a uid that is the Node's name.
    - expression: >-
        request.namespace == 'default' &&
        variables.about.?kind.orValue('') == 'Node' && variables.about.?apiVersion.orValue('v1') == 'v1' &&
        variables.claimed == [variables.about.?name.orValue('')] &&
        variables.claimed == [variables.about.?uid.orValue(variables.about.name)] && !has(object.related)
      message: podlease may report only on the Node that its token names
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-reports
  {{- $metadata | nindent 2 }}
spec:
  {{- include "podlease.policyScope" (dict "root" . "account" $account "group" "podlease.io" "operations" "CREATE, UPDATE, DELETE" "resources" "nodereports") | nindent 2 }}
  validations:
    - expression: {{ printf "%s == [request.name]" $claimed | toJson }}
      message: podlease may write only the report of the Node that its token names
      reason: Forbidden
    # A finalizer would keep an uninstall from ending.
    - expression: request.operation == 'DELETE' || !has(object.metadata.finalizers)
      message: podlease may give its report no finalizer
      reason: Forbidden
{{- $policies := list "podlease-nodes" "podlease-events" "podlease-reports" }}
{{- if include "podlease.hasClaims" . }}
{{- range $name := list "claims" "controller" "ippools" "reservations" }}
{{- $policies = append $policies (print "podlease-" $name) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-{{ $name }}
  {{- $metadata | nindent 2 }}
spec:
  {{- include (print "podlease.policy." $name) (dict "root" $ "account" $account "nodes" $claimed) | nindent 2 }}
{{- end }}
{{- end }}
{{- range $policies }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
