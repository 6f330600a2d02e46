# docs/install.md describes the modes, and what each mount and capability is for.

# For a chart that has this one as a dependency. With false nothing is rendered, not even the
# hooks that clear the Nodes, so apply mode remove or agent.enabled=false first.
enabled: true

# What each node is to be. Going back to an earlier mode undoes the later one.
# observe:    the agent watches host-local, and frees nothing.
# heal:       the agent frees what host-local leaks. No program is replaced.
# swap:       podlease takes host-local's name. No network config changes.
# standalone: podlease, a network config and podlease-sync, for a new cluster. It routes nothing.
# remove:     host-local is put back, and podlease's files are deleted.
mode: observe

# Another mode for the nodes that have all of these labels.
canary:
  mode: ""
  nodeSelector: {}

# For an emergency: every node gets host-local back, whoever swapped it, and the agents only observe.
restoreHostLocal: false

# The node's directories and runtime socket: containerd, crio, gke, k0s, k3s, kind or microk8s.
preset: containerd
# These override the preset's plugin directory and config directory.
binDir: ""
confDir: ""
# Each dataDir that is not under /var/lib/cni, nor the preset's.
extraDataDirs: []

# https://HOST:PORT, for a cluster without kube-proxy.
apiServer: ""

image:
  repository: localhost/podlease
  # By default, the chart's appVersion.
  tag: ""
  # sha256:…, which pins the image whatever the tag is. A published chart pins its own image, unless
  # you give a tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

agent:
  # Without it no container has the node's processes, but nothing is reported, and only ADD frees leases.
  enabled: true
  # How old a lease must be before it is freed because the runtime does not list it.
  grace: 10m
  # Taints a node NoSchedule once it has had no address to give for two minutes.
  taint: false
  # Overrides the preset's socket.
  runtimeEndpoint: ""
  # A port of the node, for metrics and probes.
  port: 9756
  # By default it listens only on the node's own address.
  listenOnAllAddresses: false
  # More flags for podlease-agent.
  extraArgs: []
  # The limit leaves room for commands that are run by kubectl exec.
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 128Mi }

sync:
  # Runs podlease-sync in any mode, for networks that use perNode. Mode standalone always does.
  enabled: false

# Addresses that no two nodes can share: cluster-wide pools, and claims for perNode leases. In any mode,
# it installs the plugin under its own name, lets the agents claim addresses, and runs the controller.
clusterPools:
  # With null it is on wherever both podlease-sync and the agent run, if the chart gives the rights and
  # the admission policy confines them.
  enabled: null
  # How long a Node must have been gone, or reinstalled, before its addresses serve others. Or never.
  nodeGrace: 10m
  # A port of the controller's node, for metrics and probes.
  port: 9757
  # The controller keeps every claim and Node in memory. The limit is for 30,000 claims and 5,000 Nodes.
  resources:
    requests: { cpu: 5m, memory: 32Mi }
    limits: { memory: 256Mi }

# For each container other than the agent's and the controller's.
resources:
  requests: { cpu: 5m, memory: 16Mi }
  limits: { memory: 64Mi }

# A node that these leave out stays as it is.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists
priorityClassName: system-node-critical

# A rollout stops once this many nodes are not as the values say.
maxUnavailable: 10%
# RollingUpdate or OnDelete. A rollingUpdate.maxUnavailable here overrides the one above.
updateStrategy:
  type: RollingUpdate
# How long a node's pod must have been Ready before the rollout goes on.
minReadySeconds: 0

# For every object, and every pod.
commonLabels: {}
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

serviceAccount:
  create: true
  # By default, podlease.
  name: ""
  annotations: {}

rbac:
  # With false there are no roles, and no hooks to clear the Nodes.
  create: true
  # Lets the agents write Nodes even with no admission policy. Any node's token can then change every Node.
  allowUnconfined: false

# Who gets the role podlease-on-call, which can look at everything of podlease's and change nothing.
# It also opens the logs of every pod in the release's namespace.
onCall:
  groups: []
  users: []

admissionPolicy:
  # Confines each agent to its own Node's condition, taint, report and claims. Ignored before Kubernetes 1.30.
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
