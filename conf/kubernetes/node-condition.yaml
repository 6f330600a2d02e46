# Lets the agents of podlease.yaml or swap-host-local.yaml set their Node's condition and write its
# report, under policies that confine each to its own. It needs Kubernetes 1.30. See docs/install.md.
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-nodes
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
        scope: "*"
  matchConditions:
    - name: from-podlease
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:podlease'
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
    - expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]"
      message: podlease may change only the Node that its token names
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlease-events
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [events]
        scope: "*"
  matchConditions:
    - name: from-podlease
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:podlease'
  variables:
    - name: claimed
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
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
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ["podlease.io"]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodereports]
        scope: "*"
  matchConditions:
    - name: from-podlease
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:podlease'
  validations:
    - expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [request.name]"
      message: podlease may write only the report of the Node that its token names
      reason: Forbidden
    # A finalizer would keep an uninstall from ending.
    - expression: request.operation == 'DELETE' || !has(object.metadata.finalizers)
      message: podlease may give its report no finalizer
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlease-nodes
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: podlease-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlease-events
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: podlease-events
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlease-reports
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: podlease-reports
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease-node-writer
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [podlease.io]
    resources: [nodereports]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease-node-writer
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease-node-writer
subjects:
  - kind: ServiceAccount
    name: podlease
    namespace: kube-system
