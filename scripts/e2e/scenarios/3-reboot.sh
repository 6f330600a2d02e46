# shellcheck shell=bash
# A reboot that loses containerd's state, so that no DEL ever comes, on a full pool.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

NODE_MASK=29 boot_with_podlease
create_pods pod-{1..5}
await_addresses 5
owners() { awk 'FNR == 1' "$lease_dir"/10.* | sort; }
before=$(owners)

node crash
rm -rf "$state/var/lib/containerd"
expect "leases left by the crash" "$(leased_addresses | wc -l)" 5
saw "5 pods filled a /29; the node crashed and lost /var/lib/containerd"

boot
await_addresses 5
expect "leases still held by old sandboxes" "$(comm -12 <(echo "$before") <(owners))" ""
expect_ping pod-1 "$(pod_addresses | awk '$1 == "pod-5" { print $2 }')"
saw "all 5 pods are back, in new sandboxes with distinct addresses"
