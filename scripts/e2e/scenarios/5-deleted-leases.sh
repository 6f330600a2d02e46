# shellcheck shell=bash
# The lease directory, and podlease's notes with it, are deleted under running pods.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

NODE_MASK=29 boot_with_podlease
create_pods old-{1..3}
await_addresses 3
before=$(pod_addresses)

rm -r "$state/var/lib/cni/networks"
create_pods new-{1,2}
await 120 "5 distinct addresses" addresses_agree 5 reported_addresses
expect "the old pods" "$(pod_addresses | grep '^old-')" "$before"
create_pods extra
await_refusal extra "no IP addresses available"
saw "2 new pods got the 2 unused addresses, and a third was refused"

delete_pods old-2
extra_has() { pod_addresses | grep -Fx "extra $1"; }
await 180 "the freed address to be used" extra_has "$(awk '$1 == "old-2" { print $2 }' <<<"$before")"
await 30 "5 distinct addresses" addresses_agree 5 reported_addresses
saw "the third got an old pod's address once that pod had gone"
