# shellcheck shell=bash
# Two nodes that run host-local, and the way through the chart's modes. Sourced from the repository's root.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

# Five addresses each, apart from any podCIDR.
boot_fleet() {
  boot_with_host_local 10.250.1.0/29
  at node2 boot_with_host_local 10.250.2.0/29
}

on_each() {
  local name
  for name in "${all_nodes[@]}"; do at "$name" "$@"; done
}

has_original() { cmp "$state/opt/cni/bin/host-local" /usr/lib/cni/host-local; }
is_swapped() { cmp "$state"/opt/cni/bin/{host-local,podlease}; }

# The mode of the node's pod, if that is Ready.
ready_mode() {
  agent_pod | jq -r 'select(any(.status.conditions[]; .type == "Ready" and .status == "True"))
    | .metadata.labels["podlease.io/mode"]'
}

await_mode() { await 120 "$NODE to be Ready in mode $1" prints "$1" ready_mode; }

# What would change if a running pod were disturbed.
old_pods() {
  on_each pods_and_leases ^old-
  kubectl get pods old-{1,2,3} -o json | jq -c '.items[].status.containerStatuses[] | [.containerID, .state]'
}

# tour: from a node that is full of leaks to a swapped fleet. `deploy VALUE...` applies the chart
# with just those values, and waits for its rollout.
tour() {
  local canary=(mode=heal canary.mode=swap canary.nodeSelector.podlease=canary)
  boot_fleet
  create_pods old-{1,2}
  at node2 create_pods old-3
  await_addresses 2
  at node2 await_addresses 1
  pods_before=$(old_pods)
  for _ in 1 2 3; do plant_leak /usr/lib/cni >/dev/null; done
  age_leases

  deploy mode=observe agent.taint=true
  await_condition 60 True PoolExhausted
  # In place of two minutes' wait. The next agent goes by this time.
  kubectl patch node node1 --subresource=status -p "$(jq -n --arg type "$condition_type" \
    '{status: {conditions: [{$type, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}')" >/dev/null
  kubectl -n kube-system delete pod "$(agent_pod | jq -r .metadata.name)" >/dev/null
  await 60 "the taint" prints NoSchedule taint
  deploy mode=observe
  await 90 "the taint to go" prints "" taint
  expect "the condition" "$(condition .reason)" PoolExhausted
  expect "the right to patch Nodes" "$(agents_may patch nodes)" no
  saw "observe: node1 is full; turning the taint off took it away, and the right to set it"

  create_pods stuck
  await_refusal stuck "no IP addresses available"
  deploy mode=heal
  await_addresses 3
  on_each has_original
  [[ ! -e $state/opt/cni/bin/podlease ]] || fail "heal has installed the plugin"
  saw "heal: the stuck pod started, under the real host-local"

  kubectl label node node2 podlease=canary >/dev/null
  deploy "${canary[@]}"
  at node2 await_mode swap
  at node2 is_swapped
  await_mode heal
  has_original
  at node2 create_pods on-canary
  at node2 await_addresses 2
  [[ -d $cluster/node2/var/lib/cni/networks/.podlease/pods ]] || fail "podlease was never called"
  saw "canary: node2 is swapped, and node1 keeps host-local and its agent"

  kubectl label node node2 podlease- >/dev/null
  at node2 await_mode heal
  at node2 has_original
  saw "without its label, node2 has host-local again"

  kubectl label node node2 podlease=canary >/dev/null
  at node2 await_mode swap
  deploy mode=swap
  on_each await_mode swap
  on_each is_swapped
  expect DaemonSets "$(kubectl -n kube-system get daemonsets -o name)" daemonset.apps/podlease-host-local
  create_pods swapped
  await_addresses 4
  saw "swap: both nodes, and the canary's DaemonSet is gone"
}

expect_reverted() {
  on_each await_mode observe
  on_each has_original
  delete_pods swapped
  create_pods reverted
  await_addresses 4
  expect "the old pods" "$(old_pods)" "${pods_before:?}"
  saw "back in observe: host-local is the original byte for byte, and no running pod was disturbed"
}

files_of_podlease() {
  on_node find /etc/cni /opt/cni /var/lib/cni -name '*podlease*' -o -name '*.original'
  on_node find /run/podlease -mindepth 1
}

expect_removed() {
  on_each has_original
  expect "podlease's files" "$(on_each files_of_podlease)" ""
  on_each await_no_trace
  await_addresses 4
  expect "the old pods" "$(old_pods)" "$pods_before"
  saw "remove: no file of podlease's is left on either node, and every lease is"
}
