# podlease for an existing cluster: it takes host-local's name on every node, and no config
# changes. restore-host-local.yaml undoes it. See docs/install.md.
#
# Where the plugins are not in /opt/cni/bin, change the hostPath at the end.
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
        - name: install
          image: localhost/podlease:0.1.0
          command: [/podlease, install, --as-host-local]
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
      # Takes the name again whenever Calico, k3s or a package has written its own host-local.
      containers:
        - name: keep-installed
          image: localhost/podlease:0.1.0
          command: [/podlease, install, --as-host-local, --interval, 30s]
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
      volumes:
        - name: bin-dir
          hostPath: { path: /opt/cni/bin, type: Directory }
