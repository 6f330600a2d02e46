# shellcheck shell=bash
# Each "cannot" of docs/security.md that scenarios 13, 27 and 29 leave out, with the default values and
# then with clusterPools. Each has a control, in which the same check comes out the other way.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

config=$state/etc/cni/net.d/10-pods.conflist
on_call=(--as ann --as-group sre)
dry=--dry-run=server

# The flags that say whose rights are being tested.
caller=()
as_caller() { kubectl "${caller[@]}" "$@"; }

# forbidden VERB RESOURCE ARGUMENT...: the administrator's request passes, and the caller's lacks just that right.
forbidden() {
  local answer
  answer=$(kubectl "${@:3}" 2>&1) || fail "the control failed: ${*:3}: $answer"
  if answer=$(as_caller "${@:3}" 2>&1); then fail "it was allowed: ${*:3}"; fi
  expect_match "the answer to ${*:3}" "$answer" "cannot $1 resource \"$2\""
}

# lacks_right VERB RESOURCE SUBRESOURCE: for requests that kubectl would give up before it sent them.
lacks_right() {
  local question=(-n kube-system auth can-i "$1" "$2" --subresource "$3")
  expect "the administrator's right to $*" "$(kubectl "${question[@]}" 2>/dev/null)" yes
  expect "the right to $*" "$(as_caller "${question[@]}" 2>/dev/null || true)" no
}

# What none of podlease's roles allows.
expect_no_way_up() {
  as_caller get node node1 >/dev/null
  forbidden get secrets -n kube-system get secret password
  forbidden list secrets get secrets -A
  forbidden create pods -n kube-system run other --image localhost/busybox:1 "$dry"
  forbidden create serviceaccounts/token -n kube-system create token podlease
  forbidden patch daemonsets -n kube-system apply --server-side --validate=false "$dry" -f "$cluster/daemonset.json"
  forbidden delete nodes delete node node1 "$dry"
  forbidden delete validatingadmissionpolicybindings delete validatingadmissionpolicybinding podlease-nodes "$dry"
  lacks_right create pods exec
  lacks_right get pods exec
  lacks_right get nodes proxy
}

# event_about KIND NAME
event_about() {
  jq -n --arg kind "$1" --arg name "$2" '{apiVersion: "v1", kind: "Event", metadata: {name: "test", namespace: "default"},
    involvedObject: ({$kind, $name} + if $kind == "Pod" then {namespace: "default"} else {} end)}' |
    as_caller create --validate=false "$dry" -f -
}

check_agent() {
  caller=(--token "$(agent_token)")
  expect_no_way_up
  forbidden get pods get pod payroll
  forbidden list pods get pods -A
  event_about Node node1 >/dev/null
  await 60 "the policy for events" denied event_about Node node2
  expect_denied event_about Pod payroll
  saw "an agent's token reads no Secret or Pod, runs nothing, changes no DaemonSet, and reports only on its Node"
}

check_on_call() {
  caller=("${on_call[@]}")
  expect_no_way_up
  as_caller -n kube-system logs "$(agent_pod | jq -r .metadata.name)" -c agent >/dev/null
  forbidden get pods/log logs payroll
  forbidden delete pods delete pod payroll "$dry"
  forbidden patch nodes label node node1 changed=yes "$dry"
  forbidden delete nodereports delete nodereport node1 "$dry"
  saw "the on-call role reads no Secret and no other namespace's log, runs nothing, and changes no Pod, Node or report"
}

# create_pod NAME FILTER: as the filter changes its spec.
create_pod() {
  pod_spec | jq --arg name "$1" "{apiVersion: \"v1\", kind: \"Pod\", metadata: {\$name},
    spec: (.nodeName = env.NODE | $2)}" | kubectl create -f - >/dev/null
}

in_pod() { kubectl exec "$1" -- busybox "${@:2}"; }

# files_in POD NAME: those of that name, wherever they are mounted.
files_in() { in_pod "$1" find / '(' -path /proc -o -path /sys ')' -prune -o -name "$2" -print; }

# expect_hidden PATH: from an ordinary pod, and not from one that has the node's directories.
expect_hidden() {
  expect "what a pod with hostPaths finds" "$(files_in mounted "${1##*/}" | grep -Fx "$1")" "$1"
  expect "what an ordinary pod finds" "$(files_in payroll "${1##*/}")" ""
}

scrape() { in_pod payroll wget -q -O - "http://$node_ip:$1/metrics"; }
scrape_has() { grep -E -- "$2" <<<"$(scrape "$1")"; }
names_a_pod() { grep -E 'payroll|mounted|netadmin'; }
logs_a_pod() { container_output agent stdout | names_a_pod; }

# expect_anonymous PORT PATTERN: once a line that counts the pods is there, none names them.
expect_anonymous() {
  local metrics
  await 90 "the pods to be counted at port $1" scrape_has "$1" "$2"
  await 60 "the agent's log to name a pod" logs_a_pod
  metrics=$(scrape "$1")
  expect "pods' names at port $1" "$(names_a_pod <<<"$metrics" || true)" ""
}

boot_with_host_local 10.244.0.0/29
# A route from the pods to the node's own address.
bridge_config pods cni0 10.244.0.0/29 | jq '.plugins[0].isDefaultGateway = true' >"$config"
kubectl -n kube-system create secret generic password --from-literal=password=test >/dev/null
jq -n '{apiVersion: "apps/v1", kind: "DaemonSet", metadata: {name: "podlease-host-local", labels: {changed: "yes"}}}' \
  >"$cluster/daemonset.json"
chart install --set 'onCall.groups={sre}'
create_pods payroll
create_pod mounted '.volumes = [{name: "store", hostPath: {path: "/var/lib/cni"}},
    {name: "run", hostPath: {path: "/run/podlease", type: "DirectoryOrCreate"}}]
  | .containers[0].volumeMounts = [.volumes[] | {name, mountPath: .hostPath.path, readOnly: true}]'
await_addresses 2
await 60 "the node's report" report .time

saw "with the default values:"
check_agent
forbidden list addressclaims get addressclaims
check_on_call
expect_hidden "/var/lib/cni/networks/pods/$(address_of payroll)"
expect_anonymous 9756 '^podlease_leases\{.*"live".* 2$'
saw "a pod does not find the store; it can read the metrics, which name no pod"

chart upgrade --reuse-values --set mode=swap --set clusterPools.enabled=true
install scripts/e2e/secondary /usr/lib/cni/macvlan "$state/opt/cni/bin"
node plug eth1
with_pool=$(jq '.plugins += [{type: "secondary", delegate: {cniVersion, name: "storage", type: "macvlan", master: "eth1",
  ipam: {type: "podlease", range: "10.62.0.0/24"}}}]' "$config")
echo "$with_pool" >"$config"
# containerd reloads its configs in the background.
sleep 3
create_pod netadmin '.containers[0].securityContext.capabilities.add = ["NET_ADMIN"]'
await_addresses 3
await 60 "the pod's claim" prints "10.62.0.1 node1 netadmin" claims
claim=$(kubectl get addressclaims -o name)

saw "in mode swap, with clusterPools:"
check_agent
as_caller get addressclaims >/dev/null
check_on_call
as_caller get "$claim" >/dev/null
forbidden patch addressclaims label "$claim" changed=yes "$dry"
forbidden delete addressclaims delete "$claim" "$dry"
kubectl get "$claim" -o json | jq 'del(.spec.holder, .metadata.labels["podlease.io/node"])' >"$cluster/freed.json"
kubectl get "$claim" -o json | jq '.spec.holder.pod.name = "other"' >"$cluster/given.json"
jq '.metadata |= {name: "spare", labels}' "$cluster/given.json" >"$cluster/new.json"
forbidden update addressclaims replace --validate=false "$dry" -f "$cluster/freed.json"
forbidden create addressclaims create --validate=false "$dry" -f "$cluster/new.json"
saw "it reads a claim, and can make, change and delete none"

caller=(--token "$(kubectl -n kube-system create token podlease-controller)")
expect_no_way_up
forbidden list pods get pods -A
forbidden patch nodes label node node1 changed=yes "$dry"
lacks_right patch nodes status
forbidden create addressclaims create --validate=false "$dry" -f "$cluster/new.json"
as_caller replace --validate=false "$dry" -f "$cluster/freed.json" >/dev/null
kubectl replace --validate=false "$dry" -f "$cluster/given.json" >/dev/null
expect_denied as_caller replace --validate=false "$dry" -f "$cluster/given.json"
saw "the controller's token can free a live pod's claim, but gives none a holder, changes no Node and reads no Secret or Pod"

expect_hidden /run/podlease/agent.sock
expect_hidden "/var/lib/cni/networks/pods/$(address_of payroll)"
expect_anonymous 9756 '^podlease_leases\{.*"live".* 3$'
expect_anonymous 9757 '^podlease_cluster_pool_used_addresses\{.* 1$'
saw "a pod finds neither the socket nor the store, and the controller's metrics name no pod either"

podlease() { on_node /opt/cni/bin/podlease "$@"; }
held() { podlease list --json | jq -r '.[] | select(.held).address'; }

own=$(address_of netadmin)
leak=$(plant_leak /opt/cni/bin)
in_pod netadmin ip address flush dev eth0
is_freed() { podlease gc && [[ ! -e $lease_dir/$1 ]]; }
await 30 "gc to free a dead pod's lease" is_freed "$leak"
[[ -e $lease_dir/$own ]] || fail "a pod has lost its lease by taking its address down"
in_pod netadmin ip address add "$own/29" dev eth0
saw "a pod that takes its address down keeps its lease, while gc frees a dead pod's"

mapfile -t free < <(printf '10.244.0.%s\n' {2..6} | grep -vFx -f <(leased_addresses))
expect "the free addresses" "${#free[@]}" 2
expect_match "an ordinary pod's new address" "$(in_pod payroll ip address add "${free[1]}/32" dev eth0 2>&1 || true)" \
  'not permitted'
in_pod netadmin ip address add "${free[0]}/32" dev lo
expect "the held addresses" "$(held)" ""
in_pod netadmin ip address add "${free[1]}/32" dev eth0
expect "the held addresses" "$(held)" "${free[1]}"
await 60 "the agent to count one free address" prints 1 metric podlease_free_addresses 'network="pods"' 'range_set="0"'
create_pods next
await 120 "a pod to get the address that is on lo" prints "${free[0]}" address_of next
create_pods last
await_refusal last "no IP addresses available"
saw "with NET_ADMIN, an address on lo takes nothing from the pool, but one on eth0 is held, and a pod is refused"
