# podlease for an existing cluster: it takes host-local's name on every node and runs the agent.
# No config changes. restore-host-local.yaml undoes it. See docs/install.md.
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
      annotations:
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
      # The pod becomes ready only once this has succeeded.
      initContainers:
        - name: install
          command: [/podlease, install, --as-host-local]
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
      containers:
        - name: agent
          command:
            - /podlease-agent
            - --listen=[$(NODE_IP)]:9756
            - --grace=10m
            - --token-file=/api/token
            - --ca-file=/api/ca.crt
            # Where kube-proxy does not run, add --api-server=https://HOST:6443
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: NODE_IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
            - { name: POD_UID, valueFrom: { fieldRef: { fieldPath: metadata.uid } } }
          ports:
            - { name: metrics, containerPort: 9756, protocol: TCP }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          image: localhost/podlease:0.2.0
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
              add: [SYS_ADMIN, NET_ADMIN, SYS_PTRACE, DAC_OVERRIDE]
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
        # Takes the name again whenever Calico, k3s or a package has written its own host-local.
        - name: keep-installed
          command: [/podlease, install, --as-host-local, --interval=30s]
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
        # Never mount this at /run, where CRI-O would write into it.
        - name: run
          hostPath: { path: /run, type: Directory }
        - name: run-containerd
          hostPath: { path: /run/containerd, type: DirectoryOrCreate }
        - name: run-dir
          hostPath: { path: /run/podlease, type: DirectoryOrCreate }
        - name: run-flannel
          hostPath: { path: /run/flannel, type: DirectoryOrCreate }
        - name: run-netns
          hostPath: { path: /run/netns, type: DirectoryOrCreate }
        - name: api
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap:
                  name: kube-root-ca.crt
                  items: [{ key: ca.crt, path: ca.crt }]
