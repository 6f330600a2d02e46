# shellcheck shell=bash
# Two real nodes have one podCIDR: the newer one's condition, gauge and alert say so, and then clear.

# shellcheck source=scripts/e2e/monitoring.sh
. scripts/e2e/monitoring.sh

alert=PodleaseCannotAllocate
gauge() { query_value "podlease_can_allocate{node=\"$NODE\", network=\"pods\"}"; }

boot
await 120 "a podCIDR" prints 10.244.0.0/24 pod_cidrs
jq -n '{apiVersion: "v1", kind: "Node", metadata: {name: "node2"}, spec: {podCIDR: "10.244.0.0/24"}}' |
  kubectl create -f - >/dev/null
at node2 boot
create_monitoring_crds
chart install --set mode=standalone --set monitoring.enabled=true
start_prometheus

at node2 await_condition 120 True PodCIDRConflict
await_condition 120 False AddressesAvailable
message=$(at node2 condition .message)
expect_match "the message" "$message" 'older node node1'
saw "node2's condition says: $message"

at node2 create_pods on-newer
await_refusal on-newer "older node node1"
await 120 "node2's gauge" prints 0 at node2 gauge
await 120 "node1's gauge" prints 1 gauge
await_alert "$alert" node2
await 60 "an event" at node2 node_events PodCIDRConflict
saw "its pod is refused, its gauge is 0, and $alert fires for it alone"

# The older node gives way, so that the same agent and the same Node must clear all three.
agent=$(at node2 agent_id)
kubectl delete node node1 >/dev/null
began=$SECONDS
register_again
at node2 await_condition 120 False AddressesAvailable
saw "the condition cleared $((SECONDS - began))s after the older Node was deleted"
await 60 "node2's gauge" prints 1 at node2 gauge
await_alert "$alert" ""
expect "node2's agent" "$(at node2 agent_id)" "$agent"
saw "the gauge is 1, and the alert has cleared"

await_condition 180 False AddressesAvailable
create_pods on-older
await_addresses 1
at node2 await_addresses 1
route_to node2
at node2 route_to node1
expect_ping on-older "$(at node2 address_of on-newer)"
saw "a pod in node1's new $(pod_cidrs) reaches one in node2's $(at node2 pod_cidrs)"
