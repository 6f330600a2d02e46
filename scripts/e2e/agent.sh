# shellcheck shell=bash
# The chart, and what the selected node's agent reports. Sourced from the repository's root.

# shellcheck source=scripts/e2e/checks.sh
. scripts/e2e/checks.sh

condition_type=PodAddressesUnavailable
taint_key=podlease/pod-addresses-unavailable
# Long enough for three of the agent's looks.
export three_looks=35

helm() { at node1 on_node helm --namespace kube-system "$@"; }

# chart install|upgrade [FLAG...]: returns once every agent is ready.
chart() {
  helm "$1" podlease conf/helm/podlease --wait --timeout 5m "${@:2}" >/dev/null
  # helm does not wait for as many pods as may be unavailable.
  await_rollout
}

# take_over FLAG...: from the manifests, as docs/install.md has it.
take_over() {
  local flags=(--take-ownership)
  [[ $(helm version --short) == v3.* ]] || flags+=(--server-side=false)
  chart install "${flags[@]}" "$@"
}

install_kubectl_plugin() { install -m 755 dist/bin/kubectl-podlease "$E2E_DIR/bin"; }

await_rollout() {
  local name
  for name in $(kubectl -n kube-system get daemonsets,deployments -o name); do
    kubectl -n kube-system rollout status "$name" --timeout=300s >/dev/null
  done
}

system_pods() { kubectl -n kube-system get pods -l app.kubernetes.io/name!=podlease-controller -o name | wc -l; }

agent_pod() {
  kubectl -n kube-system get pods --field-selector "spec.nodeName=$NODE" -o json | jq -e '.items[]
    | select(any(.spec.containers[]; .name == "agent") and (.metadata.deletionTimestamp | not))'
}

# The container's id, which changes with each restart.
agent_id() { agent_pod | jq -er '.status.containerStatuses[] | select(.name == "agent").containerID'; }

in_agent() { kubectl -n kube-system exec -i "$(agent_pod | jq -r .metadata.name)" -c agent -- "$@"; }

# container_output CONTAINER stdout|stderr: from the runtime's files, which keep the two apart.
container_output() {
  sed -n "s/^[^ ]* $2 F //p" "$state"/var/log/pods/kube-system_podlease-*/"$1"/*.log
}

# agent_history ACTION: the events on its stdout, where every line must be one.
agent_history() {
  container_output agent stdout | jq -c --arg action "$1" 'select(.action == $action)'
}

agent_get() { on_node curl --silent --show-error --fail --max-time 10 "http://$(url_host "$node_ip"):9756$1"; }

# metric NAME [LABEL [LABEL]]: the values of the series that match.
metric() {
  agent_get /metrics | grep -E "^$1[{ ]" | grep -F -- "${2:-}" | grep -F -- "${3:-}" |
    awk '{ print $NF }'
}

can_allocate() { metric podlease_can_allocate 'network="pods"'; }

node_json() { kubectl get node "$NODE" -o json; }

# condition FIELD: prints nothing if the Node has no such condition.
condition() {
  node_json | jq -r --arg type "$condition_type" ".status.conditions[]? | select(.type == \$type) | $1"
}

# await_condition SECONDS STATUS REASON
await_condition() {
  await "$1" "the condition of $NODE to be $2, $3" prints "$2 $3" condition '.status + " " + .reason'
}

# The effect of the agent's taint, if the Node has it.
taint() { node_json | jq -r --arg key "$taint_key" '.spec.taints[]? | select(.key == $key).effect'; }

await_no_trace() {
  await 90 "the condition of $NODE to go" prints "" condition .reason
  await 30 "the taint of $NODE to go" prints "" taint
}

# agents_may VERB RESOURCE: prints yes or no.
agents_may() { kubectl auth can-i "$@" --as system:serviceaccount:kube-system:podlease 2>/dev/null || true; }

# All but the definition of the claims, which is meant to stay.
objects_of_podlease() {
  local kinds=daemonsets,deployments,jobs,pods,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings
  kubectl get "$kinds,validatingadmissionpolicies,validatingadmissionpolicybindings,crds" -A -o name -l '!podlease.io/keep' |
    sed -n /podlease/p
}

await_nothing_left() { await 90 "podlease's objects to go" prints "" objects_of_podlease; }

# node_events REASON: their messages. Fails if there is none.
node_events() {
  kubectl get events -o json --field-selector \
    "involvedObject.kind=Node,involvedObject.name=$NODE,reason=$1" | jq -er '.items[].message'
}

# report FILTER: of the selected node's report.
report() { kubectl get nodereport "$NODE" -o json | jq -r ".status | $1"; }

# "ADDRESS NODE POD" for each claim that has a holder.
claims() {
  kubectl get addressclaims -o json |
    jq -r '.items[].spec | select(.holder) | "\(.address) \(.holder.node) \(.holder.pod.name)"' | sort -V
}

# The token that the kubelet gave to the selected node's agent.
agent_token() {
  on_node sh -c "cat /var/lib/kubelet/pods/$(agent_pod | jq -r .metadata.uid)/volumes/*projected/*/token"
}

# denied COMMAND...: by a policy, and not for some other reason.
denied() {
  local answer
  if answer=$("$@" 2>&1); then return 1; fi
  echo "$answer"
  [[ $answer == *ValidatingAdmissionPolicy* ]]
}

expect_denied() { denied "$@" >/dev/null || fail "the policy did not deny: $*"; }
