# shellcheck shell=bash
# `kubectl podlease --live` leads from a stuck pod to its cause, on a full node, on one whose podCIDR is
# withheld, and where addresses are not the cause. It names the deleted pod that had an address.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/asking.sh
. scripts/e2e/asking.sh

# create_pod NAME SPEC: with these fields over the usual ones.
create_pod() {
  pod_spec | jq --arg name "$1" "{apiVersion: \"v1\", kind: \"Pod\", metadata: {\$name}, spec: (. * $2)}" |
    kubectl create -f - >/dev/null
}

has_event() { kubectl get events --field-selector "involvedObject.name=$1,reason=$2" -o name | grep -q .; }

asking_as=(--live)

NODE_MASK=29 boot
await 120 "a podCIDR" prints 10.244.0.0/29 pod_cidrs
jq -n '{apiVersion: "v1", kind: "Node", metadata: {name: "node2"}, spec: {podCIDR: "10.244.0.0/29"}}' |
  kubectl create -f - >/dev/null
at node2 boot
chart install --set mode=standalone
await_condition 120 False AddressesAvailable

create_pods early
await_addresses 1
address=$(address_of early)
sleep 2
# The operator's zone is not the container's.
moment=$(TZ=IST-5:30 date +%T)
sleep 2
ask 0 why early
says "^Pod default/early has $address on node1" "^Lease: +$address"
delete_pods early

create_pods filler-{1..5}
await_addresses 5
create_pods on-full
at node2 create_pods on-withheld
create_pod choosy '{nodeSelector: {disk: "ssd"}}'
await_refusal on-full "no IP addresses available"
await_refusal on-withheld "older node node1"
await 60 "the scheduler's event" has_event choosy FailedScheduling
await_condition 60 True PoolExhausted
at node2 await_condition 60 True PodCIDRConflict

ask 1 why on-full
says '^Cause: +network pods has no free address' '^Next: .*move pods off this node'
ask 1 why on-withheld
says '^Cause: .*overlaps .* of the older node node1' '^Next: +delete that Node if it is gone'
ask 0 why choosy
says 'Addresses are not the cause' "^Cause: .*didn't match Pod's node affinity/selector" '^Next: .*nodeSelector'

ask 0 history "$address" --at "$moment"
says "^node1 .* default/early .*released"
[[ $answer != *filler* ]] || fail "a later holder is shown"
ask 0 history early
says "^node1 .* $address +default/early"
ask 0 why early
says '^Pod default/early does not exist' "^Lease: +$address"

ask 1 status
says '^node1 +pods .* 100%' 'node1 cannot start pods' 'node2 cannot start pods'
ask 0 list --node node1 -n default
says '^node1 .* default/filler-5 '
ask 1 doctor
says '^node2 +problem +no-pod-cidr'
ask 1 release filler-1 --dry-run
says 'is live'
running=$(on_node ctr -n k8s.io containers list -q)
ask 0 gc --node node1 --keep - --dry-run <<<"$running"
says '^Would free 0'
ask 1 audit
says cidr-overlap

# The cures that were named.
delete_pods filler-1
await_addresses 5
ask 0 why on-full
says '^Pod default/on-full has 10\.244\.0\.[2-6] on node1'

at node2 node stop kubelet
ask 2 status --timeout 10s
says '^node1 +pods ' 'no answer from node2'
