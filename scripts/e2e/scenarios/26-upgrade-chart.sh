# shellcheck shell=bash
# An upgrade by the changelog's steps keeps each pod's address and the history. This chart adopts the last
# release's swap, and can then undo it. None of that release's rights stays.

# shellcheck source=scripts/e2e/fleet.sh
. scripts/e2e/fleet.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

# holders PODLEASE...: who has had which address and when, as that program tells it.
holders() { "$@" history --json | jq -c '.[] | {pod: .pod.name, address, containerId, since, until}' | sort; }
plugin=(on_node /opt/cni/bin/podlease)

# What would change if a running pod were disturbed.
running_pods() {
  pods_and_leases ^old
  kubectl get pods old-{1,2} -o json | jq -c '.items[].status.containerStatuses[] | [.containerID, .state]'
}

# old-1 has its lease from the real host-local, and the others from the last release.
boot_with_host_local 10.244.0.0/28
create_pods old-1
await_addresses 1
install_released --set mode=swap
await_rollout
cmp "$state/opt/cni/bin/host-local" <(binary_in released)
create_pods old-2 ended
await_addresses 3
delete_pods ended
await_addresses 2
old=$(running_pods)
recorded=$(holders "${plugin[@]}")
expect "the last release's history" "$(jq -r '"\(.pod):\(.until | type)"' <<<"$recorded" | xargs)" \
  "ended:string old-1:null old-2:null"

# The changelog's other steps are for values that this release has not set. This one also keeps mode swap.
chart upgrade --reset-then-reuse-values
await_mode swap
cmp "$state/opt/cni/bin/host-local" <(binary_in podlease)
await_addresses 2
expect "the old pods" "$(running_pods)" "$old"
expect_ping old-1 "$(address_of old-2)"
expect "the history on the node" "$(holders "${plugin[@]}")" "$recorded"
expect "the history in the agent's container" "$(holders in_agent podlease)" "$recorded"
saw "after the upgrade both pods have their addresses, and the history has them and the pod that had ended"

expect "the right to patch Nodes" "$(agents_may patch nodes)" no
chart upgrade --reuse-values --set mode=heal
has_original
saw "the upgrade kept mode swap, and mode heal then put host-local back"

chart upgrade --reuse-values --set mode=swap --set agent.enabled=false
is_swapped
await_no_trace
create_pods new
await_addresses 3
expect "the old pods" "$(running_pods)" "$old"
expect "the history but for the new pod" "$(holders "${plugin[@]}" | grep -v '"pod":"new"')" "$recorded"
saw "with no agent, the swap is made and the condition goes"

helm uninstall podlease >/dev/null
await_nothing_left
saw "helm uninstall left no right"
