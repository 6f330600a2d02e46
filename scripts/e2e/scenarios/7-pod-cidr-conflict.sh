# shellcheck shell=bash
# An older Node has the same podCIDR.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

node up
# Should both be made in one second, the name decides the same way.
jq -n '{apiVersion: "v1", kind: "Node", metadata: {name: ("elder", "node1")},
  spec: {podCIDR: "10.244.7.0/24"}}' | kubectl create -f - >/dev/null
node start kube-proxy
node start kubelet
apply_manifest podlease
await 180 "a Ready node" node_ready_is True

create_pods pod-{1,2}
for pod in pod-{1,2}; do await_refusal "$pod" "older node elder"; done
expect "addresses in use" "$(addresses_in_use)" ""
expect leases "$(leased_addresses)" ""
saw "no pod has an address, and the event says: $(refusal pod-1 elder)"

kubectl delete node elder >/dev/null
await_addresses 2
for address in $(reported_addresses); do expect_within "$address" 10.244.7.0/24; done
saw "both pods started once the older Node was deleted"
