# shellcheck shell=bash
# What scenarios do to the cluster, or to the selected node. Sourced from the repository's root.

# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh

node() { scripts/e2e/node.sh "$@"; }
on_node() { node exec "$@"; }
saw() { echo "   $*"; }

kubectl() {
  local argument arguments=()
  for argument; do
    [[ ! $argument =~ ^--timeout=([0-9]+)s$ ]] || argument=--timeout=$((BASH_REMATCH[1] * E2E_SLOWDOWN))s
    arguments+=("$argument")
  done
  at node1 on_node kubectl "${arguments[@]}"
}

boot() {
  node up
  node start kube-proxy
  node start kubelet
}

# node_ready_is True|False
node_ready_is() {
  [[ $(kubectl get node "$NODE" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}') == "$1" ]]
}

pod_cidrs() { kubectl get node "$NODE" -o 'jsonpath={.spec.podCIDRs[*]}'; }

# route_to NODE: to that node's pods, as a cloud's routes would.
route_to() {
  on_node ip route replace "$(at "$1" pod_cidrs)" via "$(address_of_node "$1")"
}

# apply_manifest NAME: one of conf/kubernetes/, as shipped.
apply_manifest() { kubectl apply -f "conf/kubernetes/$1.yaml" >/dev/null; }

boot_with_podlease() {
  boot
  apply_manifest podlease
  await 300 "a Ready node" node_ready_is True
  await 120 "a published podCIDR" cidr_file_matches '^[0-9]'
}

# boot_with_host_local SUBNET: with `bridge`, and no podlease.
boot_with_host_local() {
  node up
  bridge_config pods cni0 "$1" >"$state/etc/cni/net.d/10-pods.conflist"
  node start kube-proxy
  node start kubelet
  await 300 "a Ready node" node_ready_is True
}

# bridge_config NETWORK BRIDGE SUBNET
bridge_config() {
  jq -n --arg name "$1" --arg bridge "$2" --arg subnet "$3" '{cniVersion: "1.0.0", $name,
    plugins: [{type: "bridge", $bridge, isGateway: true, ipam: {type: "host-local", $subnet}}]}'
}

# The kubelet registers only when it starts.
register_again() {
  node stop kubelet
  node start kubelet
}

cidr_file_matches() { on_node grep -- "$1" /run/podlease/pod-cidrs; }

pod_spec() {
  jq -n '{terminationGracePeriodSeconds: 0, automountServiceAccountToken: false,
    containers: [{name: "idle", image: "localhost/busybox:1", imagePullPolicy: "Never"}]}'
}

# create_pods NAME...
create_pods() {
  pod_spec | jq '{apiVersion: "v1", kind: "Pod", metadata: {name: $ARGS.positional[]},
    spec: (. + {nodeName: env.NODE})}' --args "$@" | kubectl create -f - >/dev/null
}

# create_daemonsets HOST_NETWORK NAME...: in one request to kubectl.
create_daemonsets() {
  pod_spec | jq --argjson host "$1" '. as $spec | $ARGS.positional[] | {
    apiVersion: "apps/v1", kind: "DaemonSet", metadata: {name: .},
    spec: {selector: {matchLabels: {app: .}},
      template: {metadata: {labels: {app: .}}, spec: ($spec + {hostNetwork: $host})}}}' \
    --args "${@:2}" | kubectl create -f - >/dev/null
}

# With a grace period, the command returns only once the kubelet has stopped them.
delete_pods() { kubectl delete pod --grace-period=1 --timeout=300s "$@" >/dev/null; }
