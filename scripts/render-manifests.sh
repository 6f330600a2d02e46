#!/usr/bin/env bash
# Writes conf/kubernetes and conf/prometheus from the Helm chart. Run it after any change to the chart.
#   scripts/render-manifests.sh [DIRECTORY]    writes under DIRECTORY instead of conf/
set -euo pipefail
root=$(dirname "$0")/..
chart=$root/conf/helm/podlease
out=${1:-$root/conf}

# header: stdin, as a comment.
header() {
  sed 's/^/# /; s/ $//'
  printf '#\n# scripts/render-manifests.sh writes this file from conf/helm/podlease.\n'
}

# render KUBERNETES_VERSION VALUES TEMPLATE...
render() {
  local template
  for template in "${@:3}"; do
    # Helm 3 and 4 differ in their blank lines. These objects belong to no release.
    helm template podlease "$chart" --namespace kube-system --kube-version "$1" \
      --set "$2" --show-only "templates/$template.yaml" |
      sed -E '/^# Source: /d; /^$/d; \#^ *(helm.sh/chart|app.kubernetes.io/(instance|managed-by)):#d'
  done
}

# manifest NAME VALUES TEMPLATE...: for any cluster, and so with no policy and no right to change a Node or a claim.
manifest() { { header && render 1.21.0 "${@:2}"; } >"$out/kubernetes/$1.yaml"; }

# alerts NAME PART...
alerts() {
  local part
  {
    header
    printf 'groups:\n  - name: podlease\n    rules:'
    for part in "${@:2}"; do
      echo
      sed '/./s/^/      /' "$chart/alerts/$part.yaml"
    done
  } >"$out/prometheus/$1.yaml"
}

hash helm
mkdir -p "$out"/{kubernetes,prometheus}

manifest podlease mode=standalone rbac network-config daemonset <<'EOF'
podlease for a new cluster: installs the plugin and a network config on every node, keeps the
node's podCIDRs in the file that the config names, and runs the agent. See docs/install.md.

Nodes need the reference plugins ptp, portmap and loopback in /opt/cni/bin. Routes between
nodes, and masquerading, are left to the cloud or to another program.

After a change to the config: kubectl -n kube-system rollout restart daemonset/podlease
EOF

manifest swap-host-local mode=swap rbac daemonset <<'EOF'
podlease for an existing cluster: it takes host-local's name on every node and runs the agent.
No config changes. restore-host-local.yaml undoes it. See docs/install.md.

Where the plugins or configs are elsewhere, render the chart with a preset instead.
EOF

manifest restore-host-local mode=swap,restoreHostLocal=true,agent.enabled=false rbac daemonset <<'EOF'
Undoes swap-host-local.yaml. It has the same objects, so applying it replaces that one node by
node, and deleting it once it has rolled out leaves nothing. See docs/install.md.

Where the plugins or configs are elsewhere, render the chart with a preset instead.
EOF

{
  header <<'EOF'
Lets the agents of podlease.yaml or swap-host-local.yaml set their Node's condition and write its
report, under policies that confine each to its own. It needs Kubernetes 1.30. See docs/install.md.
EOF
  render 1.30.0 mode=swap admission-policy rbac-node-writer
} >"$out/kubernetes/node-condition.yaml"

{
  header <<'EOF'
The resources in which each agent reports on its node, and claims addresses. See docs/install.md.

Deleting the second deletes every claim, after which running pods' addresses can be given out again.
To delete only the first: kubectl delete -f crds.yaml -l '!podlease.io/keep'
EOF
  render 1.30.0 mode=observe crds
} >"$out/kubernetes/crds.yaml"

{
  header <<'EOF'
The role for being on call. Add your team to the subjects of both bindings. See docs/kubectl.md.
EOF
  render 1.30.0 mode=observe on-call
} >"$out/kubernetes/on-call.yaml"

alerts alerts leases textfile <<'EOF'
Alert rules for the output of `podlease metrics`. docs/metrics.md says how to collect it.
EOF

alerts agent-alerts agent leases <<'EOF'
Alert rules for a Prometheus that scrapes podlease-agent without the Prometheus Operator. Use
them instead of alerts.yaml. The name of the scrape job must contain "podlease".
EOF

alerts controller-alerts controller <<'EOF'
Alert rules to add to agent-alerts.yaml wherever the chart's clusterPools runs its controller. The name
of the controller's scrape job must end in "podlease-controller".
EOF
