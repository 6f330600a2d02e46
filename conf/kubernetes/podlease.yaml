# podlease for a new cluster: installs the plugin and a network config on every node, keeps the
# node's podCIDRs in the file that the config names, and runs the agent. See docs/install.md.
#
# Nodes need the reference plugins ptp, portmap and loopback in /opt/cni/bin. Routes between
# nodes, and masquerading, are left to the cloud or to another program.
#
# After a change to the config: kubectl -n kube-system rollout restart daemonset/podlease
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
  # They go in the namespace default, but a Role there would keep kubectl from pruning the chart.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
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
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlease
  namespace: kube-system
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
data:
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
  labels:
    app.kubernetes.io/name: podlease
    app.kubernetes.io/part-of: podlease
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podlease
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podlease
        app.kubernetes.io/part-of: podlease
        app.kubernetes.io/version: 0.3.0
        podlease.io/mode: standalone
      annotations:
        checksum/config: 62924a29bc31d353ada53d139452c1ee4a60d7b19cb962a780f364d2a309e446
        container.apparmor.security.beta.kubernetes.io/agent: unconfined
        kubectl.kubernetes.io/default-container: agent
    spec:
      # So that it starts on a node that has no address to give.
      hostNetwork: true
      hostPID: true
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
            - --host-local=revert
            - --bin-dir=/opt/cni/bin
            - --conf-dir=/etc/cni/net.d
            - --end-claims=/run/podlease
            - --node-root=/node
            - --conf=/config/10-podlease.conflist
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
            - { name: config, mountPath: /config, readOnly: true }
            - { name: run-dir, mountPath: /run/podlease }
      containers:
        - name: agent
          command:
            - /podlease-agent
            - --listen=[$(NODE_IP)]:9756
            - --check-setup
            - --mode=standalone
            - --daemon-set=kube-system/podlease
            - --daemon-set=kube-system/podlease-host-local
            - --daemon-set=kube-system/podlease-canary
            - --token-file=/api/token
            - --ca-file=/api/ca.crt
            # Where kube-proxy does not run, add --api-server=https://HOST:6443
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: spec.nodeName } } }
            - { name: NODE_IP, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: status.hostIP } } }
            - { name: POD_UID, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: metadata.uid } } }
            # These are no flags, so that the commands in this container go by them too.
            - { name: PODLEASE_GRACE, value: "10m" }
          # The hostPort keeps a canary's pod from running beside the one that it replaces.
          ports:
            - { name: metrics, containerPort: 9756, hostPort: 9756, protocol: TCP }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          image: localhost/podlease:0.3.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, NET_ADMIN, SYS_PTRACE, SYS_CHROOT, DAC_OVERRIDE]
          volumeMounts:
            - { name: api, mountPath: /api, readOnly: true }
            - { name: bin-dir, mountPath: /opt/cni/bin, readOnly: false }
            - { name: conf-dir, mountPath: /etc/cni/net.d, readOnly: false }
            - { name: cache-dir, mountPath: /var/lib/cni, readOnly: false }
            - { name: run, mountPath: /var/run, readOnly: true, mountPropagation: HostToContainer }
            - { name: run-containerd, mountPath: /run/containerd, readOnly: true, mountPropagation: HostToContainer }
            - { name: run-dir, mountPath: /run/podlease, readOnly: true, mountPropagation: HostToContainer }
            - { name: run-flannel, mountPath: /run/flannel, readOnly: true, mountPropagation: HostToContainer }
            - { name: run-netns, mountPath: /run/netns, readOnly: true, mountPropagation: HostToContainer }
        - name: sync
          command:
            - /podlease-sync
            # A reboot empties /run, so a node that was deleted while it was down cannot come back
            # leasing from its old podCIDR.
            - --output=/run/podlease/pod-cidrs
            - --token-file=/api/token
            - --ca-file=/api/ca.crt
            # Where kube-proxy does not run, add --api-server=https://HOST:6443
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: spec.nodeName } } }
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
          volumeMounts:
            - { name: api, mountPath: /api, readOnly: true }
            - { name: run-dir, mountPath: /run/podlease }
        # After a swap, it takes the name again whenever Calico, k3s or a package has written its own
        # host-local. Every mode has it, since server-side apply cannot always remove a container.
        - name: keep-installed
          command:
            - /podlease
            - ensure
            - --host-local=revert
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
        # Never mount this at /run, where CRI-O would write into it.
        - name: run
          hostPath: { path: /run }
        - name: run-containerd
          hostPath: { path: /run/containerd }
        - name: run-dir
          hostPath: { path: /run/podlease }
        - name: run-flannel
          hostPath: { path: /run/flannel }
        - name: run-netns
          hostPath: { path: /run/netns }
        - name: api
          projected:
            sources:
              - serviceAccountToken: { path: token, expirationSeconds: 3600 }
              - configMap:
                  name: kube-root-ca.crt
                  items: [{ key: ca.crt, path: ca.crt }]
        - name: config
          configMap: { name: podlease }
