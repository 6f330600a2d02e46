# Undoes swap-host-local.yaml. It has the same objects, so applying it replaces that one node by
# node, and deleting it once it has rolled out leaves nothing. See docs/install.md.
#
# Where the plugins or configs are elsewhere, render the chart with a preset instead.
#
# scripts/render-manifests.sh writes this file from conf/helm/podlease.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # To tell a Node that will get another agent from one that will not.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [podlease, podlease-host-local, podlease-canary]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease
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
    app.kubernetes.io/name: podlease-host-local
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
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
        app.kubernetes.io/version: 0.3.0
        podlease.io/mode: observe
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
      # The pod becomes ready only once the node is as the values say.
      initContainers:
        - name: install
          command:
            - /podlease
            - ensure
            - --host-local=restore
            - --bin-dir=/opt/cni/bin
            - --conf-dir=/etc/cni/net.d
            - --end-claims=/run/podlease
            - --node-root=/node
            - --withdraw-conf
          image: localhost/podlease:0.3.0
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
              add: [DAC_OVERRIDE, SYS_CHROOT]
          volumeMounts:
            - { name: bin-dir, mountPath: "/opt/cni/bin" }
            - { name: conf-dir, mountPath: "/etc/cni/net.d", readOnly: false }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
            - { name: node-root, mountPath: /node, readOnly: true }
            - { name: run-dir, mountPath: /run/podlease }
      containers:
        # After a swap, it takes the name again whenever Calico, k3s or a package has written its own
        # host-local. Every mode has it, since server-side apply cannot always remove a container.
        - name: keep-installed
          command:
            - /podlease
            - ensure
            - --host-local=restore
            - --bin-dir=/opt/cni/bin
            - --conf-dir=/etc/cni/net.d
            - --interval=30s
          image: localhost/podlease:0.3.0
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
            - { name: bin-dir, mountPath: "/opt/cni/bin" }
            - { name: conf-dir, mountPath: "/etc/cni/net.d", readOnly: true }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
      # A hostPath has no type, since the kubelet would check that, and on Talos it cannot see /opt.
      volumes:
        - name: bin-dir
          hostPath: { path: "/opt/cni/bin" }
        - name: conf-dir
          hostPath: { path: "/etc/cni/net.d" }
        - name: cache-dir
          hostPath: { path: /var/lib/cni }
        - name: node-root
          hostPath: { path: / }
        - name: run-dir
          hostPath: { path: /run/podlease }
