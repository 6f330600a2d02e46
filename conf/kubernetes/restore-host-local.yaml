# Undoes swap-host-local.yaml. It has the same objects, so applying it replaces that one node by
# node, and deleting it once it has rolled out leaves nothing. See docs/install.md.
#
# Where the plugins or configs are elsewhere, change the hostPaths at the end.
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlease
  namespace: kube-system
  labels:
    app.kubernetes.io/part-of: podlease
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease
  labels:
    app.kubernetes.io/part-of: podlease
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
  labels:
    app.kubernetes.io/part-of: podlease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease
subjects:
  - kind: ServiceAccount
    name: podlease
    namespace: kube-system
---
# Events about Nodes belong in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlease-events
  namespace: default
  labels:
    app.kubernetes.io/part-of: podlease
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlease-events
  namespace: default
  labels:
    app.kubernetes.io/part-of: podlease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podlease-events
subjects:
  - kind: ServiceAccount
    name: podlease
    namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podlease-host-local
  namespace: kube-system
  labels:
    app.kubernetes.io/part-of: podlease
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podlease-host-local
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podlease-host-local
        app.kubernetes.io/part-of: podlease
    spec:
      # So that it starts on a node that has no address to give.
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: podlease
      # The usual place of the token is under /var/run, which for the agent is the node's.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
        # Under SELinux, no lesser type may use the node's directories.
        seLinuxOptions:
          type: spc_t
      # The pod becomes ready only once this has succeeded.
      initContainers:
        - name: install
          command: [/podlease, uninstall]
          image: localhost/podlease:0.2.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 5m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE]
          volumeMounts:
            - { name: bin-dir, mountPath: /opt/cni/bin }
            - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: true }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
      containers:
        # What it keeps installed is host-local.
        - name: keep-installed
          command: [/podlease, uninstall, --interval=24h]
          image: localhost/podlease:0.2.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 5m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE]
          volumeMounts:
            - { name: bin-dir, mountPath: /opt/cni/bin }
            - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: true }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
      volumes:
        - name: bin-dir
          hostPath:
            path: /opt/cni/bin
            type: Directory
        - name: conf-dir
          hostPath:
            path: /etc/cni/net.d
            type: DirectoryOrCreate
        # A node lacks this until its first pod with an address.
        - name: cache-dir
          hostPath: { path: /var/lib/cni, type: DirectoryOrCreate }
