# shellcheck shell=bash
# An agent's token changes only its own Node, and there only its own condition and taint. It
# writes only that Node's report.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

boot
at node2 boot
chart install --set mode=standalone --set agent.taint=true
for name in node1 node2; do
  at "$name" await 300 "a Ready node" node_ready_is True
  at "$name" await_condition 120 False AddressesAvailable
done
kubectl taint node node2 example.com/other:NoSchedule >/dev/null

token=$(at node2 agent_token)
as_agent() { kubectl --token "$token" "$@"; }
expect "the token's user" "$(as_agent auth whoami -o 'jsonpath={.status.userInfo.username}')" \
  system:serviceaccount:kube-system:podlease

# patch_status NODE PATCH [QUERY]: kubectl would first get the status, which the agent may not.
patch_status() {
  on_node curl --silent --show-error --cacert "$cluster/pki/ca.crt" --request PATCH --data "$2" \
    --header "Authorization: Bearer $token" \
    --header "Content-Type: application/strategic-merge-patch+json" \
    "https://$api_ip:6443/api/v1/nodes/$1/status?${3:-}" |
    jq -r 'if .kind == "Node" then empty else .message | halt_error end'
}

# set_condition NODE TYPE [QUERY]
set_condition() {
  patch_status "$1" "$(jq -n --arg type "$2" \
    '{status: {conditions: [{$type, status: "Unknown", reason: "Test"}]}}')" "${3:-}"
}

# The API server takes a moment to load a policy.
await 60 "the policy" denied set_condition node1 "$condition_type" dryRun=All
set_condition node2 "$condition_type"
as_agent taint node node2 "$taint_key:NoSchedule" --dry-run=server >/dev/null
saw "node2's token sets node2's condition and taint"

expect_denied set_condition node1 "$condition_type"
expect_denied as_agent taint node node1 "$taint_key:NoSchedule"
expect_denied as_agent label node node1 changed=yes
expect "node1's condition" "$(condition .reason)" AddressesAvailable
expect "node1's taint" "$(taint)" ""
saw "it cannot change node1: $(denied set_condition node1 "$condition_type")"

expect_denied set_condition node2 Ready
expect_denied as_agent taint node node2 example.com/new:NoSchedule
expect_denied as_agent taint node node2 example.com/other-
expect_denied as_agent taint node node2 "$taint_key:NoExecute"
expect_denied as_agent label node node2 changed=yes
expect_denied as_agent annotate node node2 changed=yes
expect_denied as_agent patch node node2 -p '{"spec": {"unschedulable": true}}'
expect_denied patch_status node2 '{"status": {"capacity": {"pods": "1"}}}'
expect_denied patch_status node2 '{"metadata": {"labels": {"changed": "yes"}}}'
saw "nor node2's other conditions and taints, its labels, annotations, spec or capacity"

# write_report NODE METADATA
write_report() {
  jq -n --arg name "$1" "{apiVersion: \"podlease.io/v1\", kind: \"NodeReport\", metadata: ({\$name} + $2),
    status: {time: (now | todate)}}" |
    as_agent apply --server-side --force-conflicts --validate=false --dry-run=server -f -
}
await 60 "node1's report" report .time
write_report node2 {} >/dev/null
expect_denied write_report node1 {}
expect_denied write_report node3 {}
expect_denied write_report node2 '{finalizers: ["example.com/stay"]}'
expect_denied as_agent delete nodereport node1 --wait=false
saw "it writes node2's report, and no other"

token=$(kubectl -n kube-system create token podlease) expect_denied set_condition node2 "$condition_type"
saw "a token of the same account that names no node changes nothing"

# The hooks last only for seconds, unless kubectl applies them.
helm template podlease conf/helm/podlease --kube-version 1.34.0 --set mode=standalone --set agent.taint=true \
  --show-only templates/hooks.yaml | kubectl apply -f - >/dev/null
as_hook() { token=$(kubectl -n kube-system create token podlease-after-uninstall) "$@"; }
await 60 "the hook's policy" as_hook denied set_condition node1 "$condition_type" dryRun=All
as_hook expect_denied as_agent taint node node1 "$taint_key:NoSchedule"
as_hook expect_denied as_agent taint node node2 example.com/other-
as_hook expect_denied as_agent label node node1 changed=yes
saw "a hook's token can set no condition or taint, and remove no other"

chart upgrade --reuse-values --set admissionPolicy.enabled=false --set agent.taint=false
await 60 "the right to go with the policy" prints no agents_may patch nodes --subresource=status
chart upgrade --reuse-values --set rbac.allowUnconfined=true
token=$(kubectl -n kube-system create token podlease)
await 60 "the same request to pass" set_condition node1 "$condition_type" dryRun=All
saw "without the policy no token may change a Node, unless the operator allows it"
