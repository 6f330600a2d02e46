# shellcheck shell=bash
# An upgrade with wrong values halts at the first node, says why, harms no node, and can be rolled back.

# shellcheck source=scripts/e2e/fleet.sh
. scripts/e2e/fleet.sh

upgrade() { helm upgrade podlease conf/helm/podlease --reuse-values "$@" >/dev/null; }

roll_back() {
  helm rollback podlease "$1" >/dev/null
  await_rollout
}

progress() {
  kubectl -n kube-system get daemonsets -o json |
    jq -r '.items[].status | "\(.updatedNumberScheduled) updated, \(.numberReady) ready"'
}

unready_pod() {
  kubectl -n kube-system get pods -l podlease.io/mode -o json | jq -e '.items[]
    | select((.metadata.deletionTimestamp | not) and any(.status.conditions[]; .type == "Ready" and .status != "True"))'
}

# says CONTAINER TEXT
says() { kubectl -n kube-system logs "$(unready_pod | jq -r .metadata.name)" -c "$1" | grep -F -- "$2"; }

# expect_halt CONTAINER TEXT: sets `halted` to the node.
expect_halt() {
  await 120 "the pod to say '$2'" says "$@"
  # Long enough for a pod that was Ready for a moment to have let the rollout go on.
  sleep 20
  expect "the rollout" "$(progress)" "1 updated, 1 ready"
  halted=$(unready_pod | jq -r .spec.nodeName)
  saw "halted at $halted: $(says "$@" | tail -n 1)"
}

copy_plugins() { cp -r "$state"/opt/cni/{bin,copy}; }
config() { cat "$state/etc/cni/net.d/10-podlease.conflist"; }
config_names() { ls "$state/etc/cni/net.d"; }

# Both nodes need a ptp that lacks CNI 1.1.0.
E2E_CURRENT_NODES="" boot_fleet
chart install --set maxUnavailable=1

upgrade --set mode=swap --set binDir=/opt/cni/typo
expect_halt install "there is no real host-local in /opt/cni/typo"
roll_back 1

on_each copy_plugins
upgrade --set mode=swap --set binDir=/opt/cni/copy
expect_halt agent "the runtime runs the plugins in /opt/cni/bin"
expect podlease_installed_as_host_local "$(at "$halted" metric podlease_installed_as_host_local)" 0
roll_back 1
on_each has_original

chart upgrade --reuse-values --set mode=standalone
working=$(config)
jq '.cniVersion = "1.1.0"' <<<"$working" >"$cluster/newer.conflist"
upgrade --set-file networkConfig="$cluster/newer.conflist"
expect_halt install "has the cniVersion 1.1.0, which /opt/cni/bin/ptp lacks"
expect "the config of $halted" "$(at "$halted" config)" "$working"
at "$halted" create_pods meanwhile
at "$halted" await_addresses 1
delete_pods meanwhile
saw "$halted keeps its config, and starts pods"

roll_back 1
expect "the configs" "$(on_each config_names | xargs)" "10-pods.conflist 10-pods.conflist"
saw "a rollback from standalone to observe gave both nodes their earlier network back"

helm uninstall podlease >/dev/null
await_nothing_left
on_each await_no_trace
