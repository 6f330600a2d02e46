# shellcheck shell=bash
# What the agent costs on a node with the kubelet's limit of 110 pods, its own among them.

# shellcheck source=scripts/e2e/agent.sh
. scripts/e2e/agent.sh

pods=109
seconds=120

boot_with_host_local 10.244.0.0/24
chart install --set mode=swap
mapfile -t names < <(seq -f 'pod-%g' "$pods")
create_pods "${names[@]}"
await_addresses "$pods"

# of_agent CONTROLLER FILE: from its container's cgroup, which also holds the processes that it starts.
id=$(agent_id)
of_agent() {
  local root
  root=$(grep -E "^/sys/fs/cgroup/([^/]*,)?$1[,/]" "$state/cgroups" || cat "$state/cgroups")
  cat "$(find "$root" -type d -name "*${id#*://}*")/$2"
}
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  cpu_time() { of_agent cpu cpu.stat | awk '$1 == "usage_usec" { print $2 "000" }'; }
  peak_memory() { of_agent memory memory.peak; }
else
  cpu_time() { of_agent cpuacct cpuacct.usage; }
  peak_memory() { of_agent memory memory.max_usage_in_bytes; }
fi

before=$(cpu_time)
sleep "$seconds"
nanoseconds=$(($(cpu_time) - before))
peak=$(peak_memory)
expect "the agent's container" "$(agent_id)" "$id"
expect "whether the node has addresses" "$(can_allocate)" 1

saw "$(awk -v ns="$nanoseconds" -v s="$seconds" -v peak="$peak" \
  'BEGIN { printf "the agent used %.2f%% of a core, and %.1f MiB at most", ns / s / 1e7, peak / 2 ^ 20 }')"
((peak < 30 << 20)) || fail "that is more than 30 MiB"
