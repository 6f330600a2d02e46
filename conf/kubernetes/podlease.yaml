# podlease for a new cluster: installs the plugin and a network config on every node, and keeps
# the node's podCIDRs in the file that the config names. See docs/install.md.
#
# Nodes need the reference plugins ptp, portmap and loopback in /opt/cni/bin. Routes between
# nodes, and masquerading, are left to the cloud or to another program.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlease
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlease
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podlease
subjects:
  - kind: ServiceAccount
    name: podlease
    namespace: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlease
  namespace: kube-system
data:
  # ptp, because bridge refuses a new podCIDR while its device has the old one's gateway.
  # After a change: kubectl -n kube-system rollout restart daemonset/podlease
  10-podlease.conflist: |
    {
      "cniVersion": "1.0.0",
      "name": "pods",
      "plugins": [
        {
          "type": "ptp",
          "ipam": {
            "type": "podlease",
            "podCIDRFile": "/run/podlease/pod-cidrs",
            "statusWhenFull": "ready",
            "routes": [{ "dst": "0.0.0.0/0" }, { "dst": "::/0" }]
          }
        },
        {
          "type": "portmap",
          "capabilities": { "portMappings": true }
        }
      ]
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podlease
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podlease
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podlease
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: podlease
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
      initContainers:
        - name: install
          image: localhost/podlease:0.1.0
          command: [/podlease, install, --conf, /config/10-podlease.conflist]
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
            - { name: config, mountPath: /config, readOnly: true }
            - { name: bin-dir, mountPath: /opt/cni/bin }
            - { name: conf-dir, mountPath: /etc/cni/net.d }
      containers:
        - name: sync
          image: localhost/podlease:0.1.0
          # Where kube-proxy does not run, add: --api-server, "https://HOST:6443"
          command: [/podlease-sync, --output, /run/podlease/pod-cidrs]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 5m, memory: 16Mi }
            limits: { memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: run-dir, mountPath: /run/podlease }
      volumes:
        - name: config
          configMap: { name: podlease }
        - name: bin-dir
          hostPath: { path: /opt/cni/bin, type: DirectoryOrCreate }
        - name: conf-dir
          hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate }
        # A reboot empties /run, so a node that was deleted while it was down cannot come back
        # leasing from its old podCIDR.
        - name: run-dir
          hostPath: { path: /run/podlease, type: DirectoryOrCreate }
