# shellcheck shell=bash
# One config gives pods on two nodes secondary addresses, which are claimed, and a StatefulSet's pod keeps its address.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

# The shipped examples, with the second as every pod's other network.
jq --slurpfile second conf/per-node.conflist '.plugins[0].ipam |= del(.ranges) + {podCIDRFile: "/run/podlease/pod-cidrs"}
  | .plugins[0].ipMasq = false
  | .plugins += [{type: "secondary", delegate: ($second[0] | {cniVersion, name} + .plugins[0])}]' \
  conf/sticky.conflist >"$E2E_DIR/pools.conflist"

boot_on_storage_segment() {
  boot
  install scripts/e2e/secondary /usr/lib/cni/macvlan "$state/opt/cni/bin"
  node plug eth1
}
boot_on_storage_segment
await 120 "a podCIDR" prints 10.244.0.0/24 pod_cidrs
# On a busy machine, kube-controller-manager sometimes skips a podCIDR.
jq -n '{apiVersion: "v1", kind: "Node", metadata: {name: "node2"}, spec: {podCIDR: "10.244.1.0/24"}}' |
  kubectl create -f - >/dev/null
at node2 boot_on_storage_segment
chart install --set mode=standalone --set-file "networkConfig=$E2E_DIR/pools.conflist"

secondary_address() {
  on_node /opt/cni/bin/podlease list --network storage --json |
    jq -er --arg pod "$1" '.[] | select(.pod.name == $pod and .state == "live").address'
}
create_pods first
at node2 create_pods second
kubectl wait pod/first pod/second --for=condition=Ready --timeout=300s >/dev/null
expect "the secondary address on node1" "$(secondary_address first)" 10.62.0.2
expect "the secondary address on node2" "$(at node2 secondary_address second)" 10.62.0.16
expect_ping first 10.62.0.16
expect_ping second 10.62.0.2
saw "pods on two nodes have 10.62.0.2 and 10.62.0.16 from one config, and reach each other there"
await 60 "both claims" prints $'10.62.0.2 node1 first\n10.62.0.16 node2 second' claims
saw "by default, both are claimed"

pod_spec | jq '{apiVersion: "apps/v1", kind: "StatefulSet", metadata: {name: "db"},
  spec: {selector: {matchLabels: {app: "db"}},
    template: {metadata: {labels: {app: "db"}}, spec: (. + {nodeName: "node1"})}}}' |
  kubectl create -f - >/dev/null
uid_of_running() { kubectl get pod db-0 -o json | jq -er 'select(.status.phase == "Running").metadata.uid'; }
await 300 "db-0 to run" uid_of_running
before=$(address_of db-0)
uid=$(uid_of_running)
create_pods between
await_addresses 3

delete_pods db-0
is_replaced() { uid_of_running | grep -vFx "$uid"; }
await 300 "another db-0" is_replaced
expect "the new db-0's address" "$(address_of db-0)" "$before"
saw "db-0 was deleted, and came back with $before"

delete_pods first second
claims_of_first_pods() { claims | sed -nE '/ (first|second)$/p'; }
await 60 "their claims to be returned" prints "" claims_of_first_pods

# node2's agent is killed, and so cannot tidy up. The next one has /run/podlease read-only.
agent=$(at node2 on_node runc --root /run/containerd/runc/k8s.io state "$(at node2 agent_id | cut -d / -f 3)" | jq -er .pid)
at node2 node stop kubelet
at node2 on_node bash -c "kill -KILL $agent"
helm upgrade podlease conf/helm/podlease --reuse-values --set clusterPools.enabled=false --no-hooks >/dev/null
at node2 on_node test -d /run/podlease/claims
at node2 node start kubelet
await_rollout
for name in node1 node2; do
  expect "/run/podlease on $name" "$(at "$name" on_node ls /run/podlease | sed -nE '/claims|sock/p')" ""
done
at node2 create_pods unclaimed
kubectl wait pod/unclaimed --for=condition=Ready --timeout=300s >/dev/null
expect "the agents' right to claim" "$(agents_may create addressclaims.podlease.io)" no
saw "with clusterPools.enabled=false, even the node whose agent was killed leases without claims"
