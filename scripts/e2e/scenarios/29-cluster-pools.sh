# shellcheck shell=bash
# A Whereabouts config whose type is podlease, on a cluster whose pod network has an IPAM of its own.
# It goes through an upgrade of the agents, the admission policies, a dead node and an uninstall.

# shellcheck source=scripts/e2e/monitoring.sh
. scripts/e2e/monitoring.sh

whereabouts=whereabouts.cni.cncf.io
ippool=10.62.0.0-24

# As under Cilium, the node has no host-local, and its config names no podCIDR. Every pod also gets one
# of three addresses on the segment eth1.
boot_with_other_ipam() {
  local bin=$state/opt/cni/bin
  node up
  mv "$bin"/{host-local,other-ipam}
  install scripts/e2e/secondary /usr/lib/cni/macvlan "$bin"
  node plug eth1
  bridge_config pods cni0 "$1" | jq '.plugins[0].ipam += {type: "other-ipam", dataDir: "/var/lib/other-ipam"}
    | .plugins += [{type: "secondary", delegate: {cniVersion, name: "storage", type: "macvlan", master: "eth1",
        ipam: {type: "podlease", range: "10.62.0.0/24", range_start: "10.62.0.2", range_end: "10.62.0.4"}}}]' \
    >"$state/etc/cni/net.d/10-pods.conflist"
  node start kube-proxy
  node start kubelet
}

# Whereabouts has served the network before, and one of its pods is still there.
create_ippool() {
  jq -n --arg group "$whereabouts" '("IPPool", "OverlappingRangeIPReservation") as $kind
    | ($kind | ascii_downcase + "s") as $plural
    | {apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: {name: "\($plural).\($group)"},
      spec: {$group, scope: "Namespaced", names: {$kind, $plural}, versions: [{name: "v1alpha1", served: true,
        storage: true, schema: {openAPIV3Schema: {type: "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}' |
    kubectl create -f - >/dev/null
  kubectl wait --for=condition=Established --timeout=120s crd --all >/dev/null
  of_whereabouts IPPool "$ippool" '{range: "10.62.0.0/24", allocations: {"1": {id: "x", podref: "shop/old"}}}' |
    kubectl create -f - >/dev/null
  of_whereabouts OverlappingRangeIPReservation 10.62.0.1 '{podref: "shop/old"}' | kubectl create -f - >/dev/null
}

# of_whereabouts KIND NAME SPEC
of_whereabouts() {
  jq -n --arg apiVersion "$whereabouts/v1alpha1" --arg kind "$1" --arg name "$2" \
    "{\$apiVersion, \$kind, metadata: {\$name}, spec: $3}"
}

entries() { kubectl get ippool "$ippool" -o json | jq -r '.spec.allocations | keys | join(" ")'; }
reservations() { kubectl get overlappingrangeipreservations -o 'jsonpath={.items[*].metadata.name}'; }
await_pod() { kubectl wait "pod/$1" --for=condition=Ready --timeout=300s >/dev/null; }
controller_node() {
  kubectl -n kube-system get pods -l app.kubernetes.io/name=podlease-controller -o 'jsonpath={.items[*].spec.nodeName}'
}

# There is one podCIDR, and so none for node2.
CLUSTER_CIDR=10.244.0.0/24 boot_with_other_ipam 10.250.1.0/24
await 120 "a podCIDR" prints 10.244.0.0/24 pod_cidrs
at node2 boot_with_other_ipam 10.250.2.0/24
# The controller prefers such a node, and so will die with this one.
await 120 node2 kubectl label node node2 node-role.kubernetes.io/control-plane=
for name in node1 node2; do at "$name" await 300 "a Ready node" node_ready_is True; done
create_monitoring_crds
create_ippool
values=(--set clusterPools.enabled=true --set monitoring.enabled=true)
chart install "${values[@]}"
start_prometheus
expect "node2's podCIDR" "$(at node2 pod_cidrs)" ""
expect "the controller's node" "$(controller_node)" node2
saw "in mode observe, the agents and the controller are Ready on nodes with no host-local"

create_pods first
await_pod first
at node2 create_pods second
await_pod second
expect "the claims" "$(claims)" $'10.62.0.2 node1 first\n10.62.0.3 node2 second'
expect "the IPPool's entries" "$(entries)" "1 2 3"
expect_ping first 10.62.0.3
expect_ping second 10.62.0.2
saw "pods on two nodes have 10.62.0.2 and 10.62.0.3, reach each other there, and are in Whereabouts' IPPool"

expect_dashboard_data true
await 60 "two addresses in use" prints 2 query_value podlease_cluster_pool_used_addresses
sleep 15
await 60 "no alert" prints "" firing
saw "no alert fires"

# The next pod's installer waits for this lock, which keeps node1 between two agents.
exec {installers}<"$state/opt/cni/bin"
flock "$installers"
agent=$(agent_pod | jq -r .metadata.name)
kubectl -n kube-system rollout restart daemonset/podlease-host-local >/dev/null
kubectl -n kube-system wait "pod/$agent" --for=delete --timeout=300s >/dev/null
create_pods third
await_refusal third "cannot claim an address"
flock --unlock "$installers"
await_rollout
await_pod third
all_three=$'10.62.0.2 node1 first\n10.62.0.3 node2 second\n10.62.0.4 node1 third'
await 60 "the third claim" prints "$all_three" claims
await_alert PodleaseClusterPoolNearlyFull "no node"
expect "the nodes whose own pool is nearly full" "$(nodes_alerted PodleasePoolNearlyFull)" ""
saw "a pod waited while its node had no agent, and then got the last address, as the alert tells"

token=$(at node2 agent_token)
try() { kubectl --token "$token" "$@" --dry-run=server; }
name_of() { kubectl get addressclaims -o json | jq -er --arg address "$1" '.items[] | select(.spec.address == $address).metadata.name'; }
of_node1=$(name_of 10.62.0.2)
own=$(name_of 10.62.0.3)
# write create|replace CLAIM FILTER: tries that claim, as the filter changes it.
write() {
  kubectl get addressclaim "$2" -o json | jq --argjson holder "$holder" '
    def held_by($node): .spec.holder = $holder + {$node} | .metadata.labels["podlease.io/node"] = $node;
    def free: del(.spec.holder, .metadata.labels["podlease.io/node"]);
    def new: .metadata |= {name: "spare", labels};
    '"$3" | try "$1" --validate=false -f -
}
holder=$(kubectl get addressclaim "$own" -o json | jq .spec.holder)
write create "$own" new >/dev/null
write replace "$own" free >/dev/null
try delete addressclaim "$own" >/dev/null
expect_denied write create "$own" 'new | held_by("node1")'
expect_denied write create "$own" 'new | free'
expect_denied write create "$own" 'new | .metadata.labels["podlease.io/node"] = "node1"'
expect_denied write create "$own" 'new | .metadata.finalizers = ["example.com/stay"]'
expect_denied write replace "$own" 'held_by("node1")'
expect_denied write replace "$of_node1" 'held_by("node2")'
expect_denied write replace "$of_node1" free
expect_denied try delete addressclaim "$of_node1"
saw "node2's token can make, free and delete node2's claims, and none of node1's"

kubectl get addressclaim "$own" -o json | jq '.metadata = {name: "kept"} | del(.spec.holder)' | kubectl create -f - >/dev/null
write replace kept 'held_by("node2")' >/dev/null
try delete addressclaim kept >/dev/null
expect_denied write replace kept 'held_by("node1")'
expect_denied write replace kept '.spec.stickyFor = "default/other/net1"'
token=$(kubectl -n kube-system create token podlease) expect_denied try delete addressclaim kept
as_controller() { token=$(kubectl -n kube-system create token podlease-controller) "$@"; }
as_controller write replace "$own" free >/dev/null
as_controller expect_denied write replace kept 'held_by("node2")'
kubectl delete addressclaim kept >/dev/null
saw "it can take a free claim, but only for node2, and the controller's token can take none"

patch_ippool() { try patch ippool "$ippool" --type=merge -p "$1"; }
reserve() { of_whereabouts OverlappingRangeIPReservation 10.62.0.9 "{podref: \"$1\"}" | try create --validate=false -f -; }
patch_ippool '{"spec": {"allocations": {"9": {"id": "y", "podref": ""}}}}' >/dev/null
reserve "" >/dev/null
for patch in '{"spec": {"allocations": {"1": null}}}' '{"spec": {"allocations": {"1": {"podref": ""}}}}' \
  '{"spec": {"allocations": {"9": {"id": "y", "podref": "shop/new"}}}}' '{"spec": {"range": "10.62.0.0/25"}}' \
  '{"metadata": {"finalizers": ["example.com/stay"]}}'; do
  expect_denied patch_ippool "$patch"
done
as_controller expect_denied patch_ippool '{"spec": {"allocations": {"1": null}}}'
expect_denied reserve shop/new
expect_denied try delete overlappingrangeipreservation 10.62.0.1
saw "neither can change an entry or a reservation of Whereabouts' own"

create_pods fourth
await_refusal fourth "Could not allocate IP in range"
at node2 node crash
at node2 await 180 "node2 to be unreachable" node_ready_is Unknown
expect "the claims while node2 is only unreachable" "$(claims)" "$all_three"
kubectl taint node node2 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute >/dev/null
began=$SECONDS
await_pod fourth
on_node1=$'10.62.0.2 node1 first\n10.62.0.3 node1 fourth\n10.62.0.4 node1 third'
expect "the claims" "$(claims)" "$on_node1"
expect_ping first 10.62.0.3
saw "node2 died with the controller on it; $((SECONDS - began))s after the taint, its address serves a pod on node1"

kubectl delete node node2 >/dev/null
helm uninstall podlease >/dev/null
await_nothing_left
expect "the claims" "$(claims)" "$on_node1"
expect "the agents' right to the claims" "$(agents_may list addressclaims.podlease.io)" no
expect "/run/podlease" "$(on_node ls /run/podlease | sed -nE '/claims|sock/p')" ""
saw "helm uninstall left the claims, and no right"

delete_pods third
chart install "${values[@]}"
await 120 "the claim of the pod that has gone" prints $'10.62.0.2 node1 first\n10.62.0.3 node1 fourth' claims
delete_pods first fourth
await 60 "the other claims to be returned" prints "" claims
await 60 "the IPPool to be as it was" prints 1 entries
saw "a new release took the claims over, and returned that of a pod which had been deleted meanwhile"

create_pods last
await_pod last
expect "the reservations" "$(reservations | wc -w)" 2
kubectl delete ippool "$ippool" >/dev/null
await 120 "podlease's reservation to go with the IPPool" prints 10.62.0.1 reservations
delete_pods last
await 60 "its claim to be returned" prints "" claims
saw "deleting the IPPool under a running pod left only Whereabouts' own reservation"

bridge_config pods cni0 10.250.1.0/24 | jq '.plugins[0].ipam.type = "other-ipam"' >"$state/etc/cni/net.d/10-pods.conflist"
chart upgrade --reset-values
expect "podlease's files among the plugins" "$(find "$state/opt/cni/bin" -name '*podlease*')" ""
expect "the Deployments" "$(kubectl -n kube-system get deployments -o name)" ""
saw "without clusterPools, the plugin and the controller are gone again"
