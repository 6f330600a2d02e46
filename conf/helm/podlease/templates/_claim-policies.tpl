{{/*
The policies that come with clusterPools. Each takes the root context, the agents' account, and the
expression for the nodes that a token names.
*/}}

{{- define "podlease.policy.claims" -}}
{{ include "podlease.policyScope" (dict "root" .root "account" .account "group" "podlease.io" "operations" "CREATE, UPDATE, DELETE" "resources" "addressclaims") }}
variables:
  - name: nodes
    expression: {{ .nodes }}
  - name: wasOwn
    expression: request.operation != 'CREATE' && has(oldObject.spec.holder) && variables.nodes == [oldObject.spec.holder.node]
  - name: label
    expression: dyn(object).metadata.?labels[?'podlease.io/node'].orValue('')
validations:
  - expression: >-
      size(variables.nodes) == 1 &&
      (request.operation == 'CREATE' || variables.wasOwn || !has(oldObject.spec.holder))
    message: podlease may change only free claims, and those of the node that its token names
    reason: Forbidden
  - expression: >-
      request.operation == 'DELETE' ||
      (has(object.spec.holder) ? variables.nodes == [object.spec.holder.node] : variables.wasOwn)
    message: podlease may claim only for the node that its token names, and free only that node's claims
    reason: Forbidden
  # Each agent watches its claims by this label. A long name is hashed there, which CEL cannot do.
  - expression: >-
      request.operation == 'DELETE' || (!has(object.spec.holder) ? variables.label == '' :
        size(object.spec.holder.node) > 63 ? variables.label.matches('^[0-9a-f]{16}$') :
        variables.label == object.spec.holder.node)
    message: a claim's label podlease.io/node must name its holder's node
    reason: Forbidden
  {{- include "podlease.claimStandsAlone" . | nindent 2 }}
{{- end }}

{{/* A policy cannot look at a Node, so it cannot check that the holder's is dead. */}}
{{- define "podlease.policy.controller" -}}
{{ include "podlease.policyScope" (dict "root" .root "account" "podlease-controller" "group" "podlease.io" "operations" "CREATE, UPDATE" "resources" "addressclaims") }}
validations:
  - expression: request.operation == 'UPDATE' && !has(object.spec.holder)
    message: podlease's controller may only free a claim
    reason: Forbidden
  {{- include "podlease.claimStandsAlone" . | nindent 2 }}
{{- end }}

{{/* A finalizer would keep a dead node's address for good, and an owner would free a live one's. */}}
{{- define "podlease.claimStandsAlone" -}}
- expression: >-
    request.operation == 'DELETE' ||
    !has(dyn(object).metadata.finalizers) && !has(dyn(object).metadata.ownerReferences)
  message: podlease may give a claim no finalizer and no owner
  reason: Forbidden
{{- end }}

{{/* Whereabouts' objects name no node, so these two cannot tell one agent's entries from another's. */}}
{{- define "podlease.whereaboutsScope" -}}
{{ include "podlease.policyScope" (merge (dict "otherAccount" "podlease-controller" "group" "whereabouts.cni.cncf.io" "version" "v1alpha1") .) }}
{{- end }}

{{- define "podlease.policy.ippools" -}}
{{ include "podlease.whereaboutsScope" (dict "root" .root "account" .account "operations" "UPDATE" "resources" "ippools") }}
variables:
  - name: before
    expression: dyn(oldObject).spec.?allocations.orValue({})
  - name: after
    expression: dyn(object).spec.?allocations.orValue({})
validations:
  - expression: >-
      variables.before.all(key, variables.before[key].?podref.orValue('') == '' ||
        key in variables.after && variables.after[key] == variables.before[key])
    message: podlease may change no entry of an IPPool that has a podref
    reason: Forbidden
  - expression: >-
      variables.after.all(key, variables.after[key].?podref.orValue('') == '' ||
        key in variables.before && variables.before[key].?podref.orValue('') != '')
    message: podlease may write no entry with a podref in an IPPool
    reason: Forbidden
  - expression: >-
      [dyn(object), dyn(oldObject)].all(pool, pool.spec.all(field,
        field == 'allocations' || dyn(object).spec[?field] == dyn(oldObject).spec[?field])) &&
      ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
        dyn(object).metadata[?field] == dyn(oldObject).metadata[?field])
    message: podlease may change nothing in an IPPool but its entries
    reason: Forbidden
{{- end }}

{{- define "podlease.policy.reservations" -}}
{{ include "podlease.whereaboutsScope" (dict "root" .root "account" .account "operations" "CREATE, DELETE" "resources" "overlappingrangeipreservations") }}
validations:
  - expression: "(request.operation == 'DELETE' ? oldObject : object).spec.?podref.orValue('') == ''"
    message: podlease may write and delete only reservations that have no podref
    reason: Forbidden
  - expression: request.operation == 'DELETE' || !has(dyn(object).metadata.finalizers)
    message: podlease may give a reservation no finalizer
    reason: Forbidden
{{- end }}
