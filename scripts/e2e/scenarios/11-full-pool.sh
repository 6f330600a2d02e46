# shellcheck shell=bash
# Pools fill and empty, and the condition, the events and the taint follow. A restart keeps the taint,
# and an agent that leaves takes its condition and its taint with it.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

changed_at() { date -d "$(condition .lastTransitionTime)" +%s; }
other_conditions() {
  node_json | jq -c --arg ours "$condition_type" \
    '[.status.conditions[] | select(.type != $ours) | {type, status, reason}] | sort'
}

NODE_MASK=29 boot
at node2 boot
await 120 "both Nodes" kubectl label node node1 node2 canary=yes
chart install --set mode=standalone --set agent.taint=true --set-string nodeSelector.canary=yes
for name in node1 node2; do
  at "$name" await 300 "a Ready node" node_ready_is True
  at "$name" await_condition 120 False AddressesAvailable
done
kubelets=$(other_conditions)
kubectl taint node node1 example.com/other:PreferNoSchedule >/dev/null

create_pods one-{1..5}
at node2 create_pods two-{1..5}
await_addresses 5
await_condition 60 True PoolExhausted
full_since=$(changed_at)
delay=$((full_since - $(stat -c %Y "$lease_dir"/10.* | sort -n | tail -n 1)))
((delay <= 30)) || fail "the condition took ${delay}s"
expect "the taint, at first" "$(taint)" ""
expect "the gauge" "$(can_allocate)" 0
await 60 "an event" node_events PoolExhausted
for path in /healthz /readyz; do agent_get "$path" >/dev/null; done
saw "${delay}s after the last lease, the condition says: $(condition .message)"

await 240 "the taint" prints NoSchedule taint
delay=$((EPOCHSECONDS - full_since))
((delay >= 115)) || fail "the taint came after only ${delay}s"
expect "the condition's last change" "$(changed_at)" "$full_since"
expect "the kubelet's conditions" "$(other_conditions)" "$kubelets"
await 120 "node2's taint" prints NoSchedule at node2 taint
pod_spec | jq '{apiVersion: "v1", kind: "Pod", metadata: {name: "scheduled"}, spec: .}' |
  kubectl create -f - >/dev/null
unschedulable() { kubectl get pod scheduled -o json | jq -e '.status.conditions[].message | test("2 node.*taint")'; }
await 120 "the scheduler to pass over both nodes" unschedulable
saw "the taint came after ${delay}s, and keeps a new pod off the node"

kubectl -n kube-system rollout restart daemonset/podlease >/dev/null
await_rollout
# A taint that had lapsed would take two minutes to come back.
expect "the taints after a restart" "$(taint) $(at node2 taint)" "NoSchedule NoSchedule"
expect "the condition's last change" "$(changed_at)" "$full_since"
unschedulable >/dev/null
saw "the agents of both full nodes were restarted and became Ready, and the taints stayed"

delete_pods one-{1..3}
began=$SECONDS
await_condition 30 False AddressesAvailable
await 30 "the taint to go" prints "" taint
saw "both cleared $((SECONDS - began))s after 3 pods had gone"
await 60 "an event" node_events AddressesAvailable
await_addresses 3
expect "the gauge" "$(can_allocate)" 1
expect "the other taints" "$(node_json | jq -r '.spec.taints[].key')" example.com/other
saw "the waiting pod started, and someone else's taint is still there"

kubectl label node node1 canary- >/dev/null
await_no_trace
saw "node1's agent was stopped, and left no condition"

expect "node2's taint" "$(at node2 taint)" NoSchedule
helm uninstall podlease >/dev/null
expect "node2's condition and taint" "$(at node2 condition .reason)$(at node2 taint)" ""
await_nothing_left
saw "helm uninstall left no right, and node2, which is still full, with no condition and no taint"
