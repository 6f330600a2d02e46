# shellcheck shell=bash
# host-local, the last release's swap, the chart, and host-local again, under running pods.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

bin=$state/opt/cni/bin

# Thirteen addresses, so that each plugin wraps round to those of the others' pods.
boot_with_host_local 10.244.0.0/28
create_pods first-{1..4}
await_addresses 4

apply_released swap-host-local
await_rollout
cmp "$bin/host-local" <(binary_in released)
create_pods second-{1..6}
await_addresses 10
survivors=$(pods_and_leases '^[a-z]*-[12] ')
saw "host-local served 4 pods, and $released_version served 6"

take_over --set mode=swap --set agent.grace=3s
await 120 "the old pod to go" prints 1 system_pods
cmp "$bin/host-local" <(binary_in podlease)
await_condition 60 False AddressesAvailable
delete_pods first-3 second-{3,4}
create_pods third-{1..6}
await_addresses 13
await_condition 60 True PoolExhausted
expect "the oldest pods" "$(pods_and_leases '^\(first\|second\)-[12] ')" "$survivors"
survivors=$(pods_and_leases '^[a-z]*-[12] ')
saw "the chart took over; the new version freed leases of both, and filled the pool"

chart upgrade --reuse-values --set restoreHostLocal=true
cmp "$bin/host-local" /usr/lib/cni/host-local
delete_pods first-4 second-{5,6} third-{3..6}
await_condition 60 False AddressesAvailable
create_pods fourth-{3..9}
await_addresses 13
await_condition 60 True PoolExhausted
expect podlease_installed_as_host_local "$(metric podlease_installed_as_host_local)" 0
saw "host-local again: it freed 7 leases of all three, and filled the pool; the agent observes"

helm uninstall podlease >/dev/null
await_no_trace
cmp "$bin/host-local" /usr/lib/cni/host-local
expect "the oldest pods" "$(pods_and_leases '^[a-z]*-[12] ')" "$survivors"
expect_ping first-1 "$(address_of fourth-9)"
delete_pods --all
await_addresses 0
saw "6 pods kept their leases throughout, and no lease or condition is left"
