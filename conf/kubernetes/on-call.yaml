# The role for being on call. Add your team to the subjects of both bindings. See docs/kubectl.md.
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease-on-call
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [podlease.io]
    resources: [nodereports, addressclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods, events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list]
  - apiGroups: [whereabouts.cni.cncf.io]
    resources: [ippools, overlappingrangeipreservations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease-on-call
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease-on-call
subjects:
---
# RBAC cannot pick pods by their labels, so this opens the logs of the whole namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlease-on-call
  namespace: kube-system
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlease-on-call
  namespace: kube-system
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podlease-on-call
subjects:
