# shellcheck shell=bash
# The chart's default mode reports a pool that host-local cannot serve, and changes nothing.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh
# shellcheck source=scripts/e2e/leaks.sh
. scripts/e2e/leaks.sh

# With change times, so that even a file that came and went shows in its directory's.
files() {
  on_node find /etc/cni /opt/cni /var/lib/cni -printf '%p %y %s %T@ %C@\n' | sort
  on_node find /run -maxdepth 1 -name 'podlease*'
}

boot_with_host_local 10.244.0.0/29
create_pods running-{1,2}
await_addresses 2
for _ in 1 2 3; do leak=$(plant_leak /usr/lib/cni); done
# podlease would reclaim an empty lease at its next ADD, but host-local never does.
: >"$lease_dir/$leak"
age_leases
before=$(files)

chart install
await_condition 60 True PoolExhausted
expect "the gauge" "$(can_allocate)" 0
expect "stale leases" "$(metric podlease_leases 'state="stale"' 'range_set="0"')" 1
expect podlease_installed_as_host_local "$(metric podlease_installed_as_host_local)" 0
saw "the condition says: $(condition .message)"

looked=$(metric podlease_last_look_timestamp_seconds)
sleep "$three_looks"
[[ $(metric podlease_last_look_timestamp_seconds) != "$looked" ]] || fail "the agent has stopped looking"
diff <(echo "$before") <(files) || fail "files on the node have changed"
saw "3 old leaks stay, and nothing in /etc/cni, /opt/cni or /var/lib/cni has changed"

create_pods stuck-{1..3}
await_refusal stuck-1 "no IP addresses available"
saw "host-local does refuse the next pod"

chart upgrade --set mode=swap
await_addresses 5
saw "with mode=swap, the same leaks were freed and 3 pods started"

await_condition 60 True PoolExhausted
helm uninstall podlease >/dev/null
await_no_trace
await_nothing_left
saw "helm uninstall left no condition and no right"
