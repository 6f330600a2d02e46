# Undoes swap-host-local.yaml. It is the same DaemonSet, so applying it replaces that one node by
# node. Delete it once it has rolled out. See docs/install.md.
#
# Where the plugins or configs are elsewhere, change the hostPaths at the end.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podlease-host-local
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podlease-host-local
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podlease-host-local
    spec:
      # So that it starts on a node whose pool is full.
      hostNetwork: true
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
        # Under SELinux, no lesser type may write to the host's directories.
        seLinuxOptions:
          type: spc_t
      # The pod becomes ready only once this has succeeded.
      initContainers:
        - name: uninstall
          image: localhost/podlease:0.1.0
          command: [/podlease, uninstall]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 5m, memory: 16Mi }
            limits: { memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Some installers leave /opt/cni/bin to a user other than root.
            capabilities: { drop: [ALL], add: [DAC_OVERRIDE] }
          volumeMounts:
            - { name: bin-dir, mountPath: /opt/cni/bin }
            - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: true }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
      # A DaemonSet's pod must stay up.
      containers:
        - name: keep-uninstalled
          image: localhost/podlease:0.1.0
          command: [/podlease, uninstall, --interval, 24h]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 5m, memory: 16Mi }
            limits: { memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Some installers leave /opt/cni/bin to a user other than root.
            capabilities: { drop: [ALL], add: [DAC_OVERRIDE] }
          volumeMounts:
            - { name: bin-dir, mountPath: /opt/cni/bin }
            - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: true }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: true }
      volumes:
        - name: bin-dir
          hostPath: { path: /opt/cni/bin, type: Directory }
        - name: conf-dir
          hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate }
        - name: cache-dir
          hostPath: { path: /var/lib/cni, type: DirectoryOrCreate }
