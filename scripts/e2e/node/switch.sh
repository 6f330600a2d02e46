# shellcheck shell=bash
# The network between the nodes: a bridge for each segment, in a namespace of their own. On a veth
# straight from node to node, podlease would take the other node for a pod.

: "${cluster:?}"

start_switch() {
  has_exited "$cluster/switch.pid" >/dev/null || return 0
  # shellcheck disable=SC2016
  setsid unshare --net sh -c 'cut -d " " -f 1,22 "/proc/$$/stat" >"$0" && exec sleep infinity' \
    "$cluster/switch.pid" </dev/null >/dev/null 2>&1 &
  await 30 "the switch" running_pid "$cluster/switch.pid"
}

stop_switch() { kill_recorded "$cluster/switch.pid"; }

on_switch() {
  local pid
  pid=$(running_pid "$cluster/switch.pid") || fail "the switch is not up"
  nsenter --target "$pid" --net "$@"
}

# plug ethN: gives the node that interface, with no address.
plug() {
  local segment=$1 port=$NODE-$1 mac
  is_on || fail "$NODE is not up"
  start_switch
  on_switch ip link show "$segment" &>/dev/null || on_switch ip link add "$segment" up type bridge
  # The port of a node that has just crashed may linger.
  on_switch ip link delete "$port" 2>/dev/null || true
  # The same in each boot, since the other node remembers it.
  printf -v mac '02:00:00:00:%02x:%02x' "${segment#eth}" "${NODE#node}"
  on_switch ip link add "$port" up master "$segment" type veth \
    peer name "$segment" address "$mac" netns "${init_pid:?}"
  inside ip link set "$segment" up
}
