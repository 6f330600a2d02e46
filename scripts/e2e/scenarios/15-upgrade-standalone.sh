# shellcheck shell=bash
# The last release's podlease.yaml gets the new image, and then the chart takes over.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/released.sh
. scripts/e2e/released.sh

bin=$state/opt/cni/bin

# podlease-sync must follow the Node to another podCIDR.
change_pod_cidr() {
  local old
  old=$(pod_cidrs)
  # Or the controller would delete the pods of a Node that is gone.
  node stop kube-controller-manager
  kubectl delete node node1 >/dev/null
  await 60 "the podCIDR to be withdrawn" cidr_file_matches '^# node node1 is not registered'
  node stop kubelet
  jq -n --arg podCIDR "$1" '{apiVersion: "v1", kind: "Node", metadata: {name: "node1"}, spec: {$podCIDR}}' |
    kubectl create -f - >/dev/null
  await 60 "$1 in place of $old" cidr_file_matches "^$1"
  node start kubelet
  await 300 "a Ready node" node_ready_is True
  node start kube-controller-manager
}

boot
apply_released podlease
await_rollout
await 300 "a Ready node" node_ready_is True
cmp "$bin/podlease" <(binary_in released)
create_pods first-{1..3}
await_addresses 3
first=$(pods_and_leases ^first-)
saw "$released_version served 3 pods"

image=$(helm template conf/helm/podlease | sed -n '/^ *image: /{s///p;q}')
kubectl -n kube-system set image daemonset/podlease "*=$image" >/dev/null
await_rollout
cmp "$bin/podlease" <(binary_in podlease)
change_pod_cidr 10.244.7.0/24
create_pods second
await_addresses 4
expect_within "$(address_of second)" 10.244.7.0/24
saw "the new podlease-sync, under the old role, followed the Node to another podCIDR"

take_over --set mode=standalone
await 120 "the old pod to go" prints 1 system_pods
await_condition 60 False AddressesAvailable
create_pods third
await_addresses 5
expect "the oldest pods" "$(pods_and_leases ^first-)" "$first"
expect_ping first-1 "$(address_of third)"
delete_pods --all
await_addresses 0
saw "the chart took over; the oldest pods kept their leases, and none outlasts the pods"
