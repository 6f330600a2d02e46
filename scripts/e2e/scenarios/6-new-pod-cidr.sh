# shellcheck shell=bash
# The Node is deleted and registers again, with another podCIDR.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

boot_with_podlease
create_pods old
await_addresses 1
old_cidr=$(pod_cidrs)

kubectl delete node node1 >/dev/null
await 30 "the podCIDR to be withdrawn" cidr_file_matches '^# node node1 is not registered'
saw "$old_cidr was withdrawn when the Node was deleted"

register_again
await 120 "a new podCIDR" cidr_file_matches '^[0-9]'
new_cidr=$(pod_cidrs)
[[ $new_cidr != "$old_cidr" ]] || fail "the controller gave out $old_cidr again"

create_pods new-{1,2}
await_addresses 3
expect_within "$(pod_addresses | awk '$1 == "old" { print $2 }')" "$old_cidr"
for address in $(pod_addresses | awk '/^new-/ { print $2 }'); do
  expect_within "$address" "$new_cidr"
  expect_ping old "$address"
done
saw "new pods use $new_cidr; the old pod keeps its lease and reaches them"

delete_pods old
await_addresses 2
saw "its lease from $old_cidr went with it"
