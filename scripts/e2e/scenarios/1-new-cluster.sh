# shellcheck shell=bash
# The manifest takes a NotReady node to Ready, and 30 DaemonSets start at once. It is dual
# stack, unless E2E_IPV6_ONLY is set.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

cidrs=10.244.0.0/16,fd00:10:244::/56 families=2
[[ -z ${E2E_IPV6_ONLY:-} ]] || cidrs=${cidrs#*,} families=1
addresses=$((30 * families))

CLUSTER_CIDR=$cidrs node up
node start kubelet
await 120 "a NotReady node" node_ready_is False
create_daemonsets false set-{1..30}
create_daemonsets true on-host

apply_manifest podlease
sync_log_has() { kubectl -n kube-system logs daemonset/podlease -c sync | grep -F -- "$1"; }
await 180 "podlease-sync to miss kube-proxy" sync_log_has "cannot reach https://$(url_host "$api_service_ip"):443"
node start kube-proxy
await 180 "a Ready node" node_ready_is True
await_addresses "$addresses"
saw "NotReady, then Ready; podlease-sync waited for kube-proxy"

cidrs=$(pod_cidrs)
cidr4=${cidrs% *} cidr6=${cidrs#* }
expect "pods with each family" "$(pod_addresses | cut -d ' ' -f 1 | uniq -c | grep -c " $families ")" 30
expect "IPv6 addresses" "$(reported_addresses | grep -c :)" 30
for address in $(reported_addresses | grep -v :); do expect_within "$address" "$cidr4"; done
for address in $(reported_addresses | grep :); do expect_within "$address" "$cidr6"; done
saw "30 pods have $addresses distinct addresses from $cidrs"

for address in $(pod_addresses | awk '/^set-2-/ { print $2 }'); do
  expect_ping daemonset/set-1 "$address"
  saw "one pod reaches another at $address"
done

kubectl rollout status daemonset/on-host --timeout=120s >/dev/null
expect "the hostNetwork pod's address" \
  "$(kubectl get pods -l app=on-host -o 'jsonpath={.items[*].status.podIP}')" "$node_ip"
expect leases "$(leased_addresses | wc -l)" "$addresses"
saw "the hostNetwork pod has the node's address and no lease"

may() { kubectl auth can-i -A --as system:serviceaccount:kube-system:podlease "$@"; }
expect "permission to watch nodes" "$(may watch nodes)" yes
for request in "patch nodes" "update nodes" "delete nodes" "list pods" "get secrets"; do
  read -r verb kind <<<"$request"
  expect "permission to $request" "$(may "$verb" "$kind")" no
done
saw "its service account may watch nodes, but not change them, or read pods or secrets"

# Only this manifest lets the agent change its Node, and it comes with the policy that confines it.
apply_manifest node-condition
await_condition 120 False AddressesAvailable
saw "with node-condition.yaml, the agent sets its condition"
