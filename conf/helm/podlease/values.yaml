# docs/install.md describes the modes, and what each mount and capability is for.

# observe:    the agent alone, beside host-local. It only reads the node.
# swap:       podlease takes host-local's name. No network config changes.
# standalone: podlease, a network config and podlease-sync, for a new cluster.
mode: observe

# With mode swap, puts host-local back. The agent then only observes.
restoreHostLocal: false
# Set to false to restore host-local with no agent.
observeAfterRestore: true

# The node's directories and runtime socket: containerd, k3s or crio.
preset: containerd
# These override the preset's plugin directory and config directory.
binDir: ""
confDir: ""
# Each dataDir that is not under /var/lib/cni, such as kind's /run/cni-ipam-state.
extraDataDirs: []

# https://HOST:PORT, for a cluster without kube-proxy.
apiServer: ""

image:
  repository: localhost/podlease
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

agent:
  # How old a lease must be before it is freed because the runtime does not list it.
  grace: 10m
  # Taints a node NoSchedule once it has had no address to give for two minutes.
  taint: false
  # Overrides the preset's socket. It must be under /run.
  runtimeEndpoint: ""
  # A port of the node, for metrics and probes.
  port: 9756
  # By default it listens only on the node's own address.
  listenOnAllAddresses: false
  # The limit leaves room for commands that are run by kubectl exec.
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 128Mi }

sync:
  # Runs podlease-sync in any mode, for networks that use perNode. Mode standalone always does.
  enabled: false

# For each container other than the agent's.
resources:
  requests: { cpu: 5m, memory: 16Mi }
  limits: { memory: 64Mi }

# Add a label here for a canary.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
maxUnavailable: 10%
podLabels: {}
podAnnotations: {}

# The network config of mode standalone. It uses ptp because bridge refuses a new podCIDR while its
# device has the old one's gateway.
networkConfig: |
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

rbac:
  # Helm does not wait for the agents to stop, and they need these rights to clear their Nodes.
  keepOnUninstall: true

admissionPolicy:
  # Confines each agent to its own Node's condition and taint. Ignored before Kubernetes 1.30.
  enabled: true

monitoring:
  # Adds a PodMonitor, a PrometheusRule and a Grafana dashboard. Needs the Prometheus Operator.
  enabled: false
  # For the labels by which Prometheus selects these, such as release: kube-prometheus-stack.
  labels: {}
  interval: 30s
  # Where you serve the troubleshooting page. Each alert links to its section there.
  runbookURL: docs/troubleshooting.md
  # By default, the release's namespace.
  dashboardNamespace: ""
