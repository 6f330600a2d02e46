# shellcheck shell=bash
# containerd is killed and restarted under running pods.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

NODE_MASK=29 boot_with_podlease
create_pods pod-{1..5}
await_addresses 5
snapshot() { pod_addresses && grep -H . "$lease_dir"/10.*; }
before=$(snapshot)

node stop containerd KILL
node start containerd
# The pool is full, so this pod makes podlease look for leases to reclaim.
create_pods extra
await_refusal extra "no IP addresses available"
await_addresses 5
expect "addresses and their owners" "$(snapshot)" "$before"
saw "5 pods kept their addresses and leases, and a sixth was refused"

delete_pods pod-3
await_addresses 5
expect "the sixth pod's address" "$(pod_addresses | awk '$1 == "extra" { print $2 }')" \
  "$(awk '$1 == "pod-3" { print $2 }' <<<"$before")"
saw "the sixth got the address of a pod that was deleted"
