# shellcheck shell=bash
# This chart adopts the last release's swap, and can then undo it. None of that release's rights stays.

# shellcheck source=scripts/e2e/fleet.sh
. scripts/e2e/fleet.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

boot_with_host_local 10.244.0.0/28
install_released --set mode=swap
await_rollout
cmp "$state/opt/cni/bin/host-local" <(binary_in released)
create_pods old
await_addresses 1
old=$(pods_and_leases ^old)

chart upgrade --reset-then-reuse-values
await_mode swap
cmp "$state/opt/cni/bin/host-local" <(binary_in podlease)
expect "the right to patch Nodes" "$(agents_may patch nodes)" no
chart upgrade --reuse-values --set mode=heal
has_original
saw "the upgrade kept mode swap, and mode heal then put host-local back"

chart upgrade --reuse-values --set mode=swap --set agent.enabled=false
is_swapped
await_no_trace
create_pods new
await_addresses 2
expect "the old pod" "$(pods_and_leases ^old)" "$old"
saw "with no agent, the swap is made and the condition goes"

helm uninstall podlease >/dev/null
await_nothing_left
saw "helm uninstall left no right"
