# shellcheck shell=bash
# Every command runs in the agent's container, and gives the same verdicts as on the node.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

tried=()
in_container() {
  tried+=("$1")
  in_agent podlease "$@"
}

# outcome COMMAND...: its stdout and its exit status.
outcome() {
  local status=0
  "$@" </dev/null 2>>"$state/var/log/commands.log" || status=$?
  echo "status $status"
}

# expect_same STATUS ARGUMENT...
expect_same() {
  local expected
  expected=$(outcome on_node /opt/cni/bin/podlease "${@:2}")
  expect "podlease ${*:2}, on the node" "${expected##*$'\n'}" "status $1"
  diff <(echo "$expected") <(outcome in_agent podlease "${@:2}") ||
    fail "podlease ${*:2} differs in the container"
  tried+=("$2")
}

verdicts() { in_agent podlease list --json | jq -r '.[] | .address + " " + .state' | sort; }

boot_with_host_local 10.244.0.0/28
create_pods before
await_addresses 1
chart install --set mode=swap
create_pods after
await_addresses 2
# The default grace keeps the agent from freeing these.
stale=$(plant_leak /opt/cni/bin)
unknown=$(plant_leak /usr/lib/cni)

expect verdicts "$(verdicts)" \
  "$(printf '%s\n' "$(address_of before) live" "$(address_of after) live" "$stale stale" "$unknown unknown" | sort)"
saw "in the container, pods from before and after the agent are live, one leak is stale and one unknown"

expect_same 0 list --json
expect_same 0 status --json
expect_same 0 history --json
# Its advice differs, since only the container has the runtime's list.
findings() { { "$@" doctor --json || true; } | jq -c '.findings[] | [.check, .message]'; }
expect "doctor's findings" "$(findings in_agent podlease)" "$(findings on_node /opt/cni/bin/podlease)"
expect_match "doctor's findings" "$(findings in_agent podlease)" stale-leases
tried+=(doctor)
expect_same 0 metrics
expect_same 0 gc --dry-run --json
expect_same 1 release "$(address_of before)"
expect_same 1 release "$(address_of after)"
expect_same 0 completions bash
expect_same 0 help
saw "list, status, history, doctor, metrics, gc and release answer as on the node"

expect "what gc freed" "$(in_agent podlease gc --json 2>/dev/null | jq -r '.[].address')" "$stale"
in_container release "$unknown" >/dev/null
await_addresses 2
in_container audit - < <(kubectl get nodes,pods -A -o json) >/dev/null
saw "gc and release freed the node's leaks, and audit read the cluster from stdin"

# The other container would take the name back within 30 seconds, so it may take two tries.
uninstalled() { in_agent podlease uninstall && cmp "$state/opt/cni/bin/host-local" /usr/lib/cni/host-local; }
await 30 "host-local to be put back" uninstalled
tried+=(uninstall)
in_container install --as-host-local >/dev/null
cmp "$state"/opt/cni/bin/{host-local,podlease}
saw "uninstall and install changed the node's plugins"

expect "the commands that were tried" "$(printf '%s\n' "${tried[@]}" | sort -u | xargs)" \
  "$(in_agent podlease --help | awk '/^Commands:/, /^$/ { if (/^  [a-z]/) print $1 }' | sort | xargs)"
