# shellcheck shell=bash
# What the nodes and the scenarios share.

set -euo pipefail
shopt -s inherit_errexit
: "${E2E_DIR:?is set by scripts/e2e-kubernetes.sh}"

# The keys, the switch and each node's disk.
export cluster=$E2E_DIR/cluster
export all_nodes=(node1 node2)
export E2E_SLOWDOWN=${E2E_SLOWDOWN:-1}

# A current node has containerd, runc and the reference plugins from Debian unstable. Any other has
# the machine's.
export E2E_CURRENT_NODES=${E2E_CURRENT_NODES-node2}
export current_peers=$E2E_DIR/debian/peers/current
export current_plugins=$current_peers/usr/lib/cni
is_listed_as_current() { [[ " $E2E_CURRENT_NODES " == *" $NODE "* ]]; }

# The nodes' addresses and the services' begin with these.
if [[ -n ${E2E_IPV6_ONLY:-} ]]; then
  export node_prefix=fd00:99:: node_bits=64 service_prefix=fd00:96:: service_bits=112
else
  export node_prefix=10.99.0. node_bits=24 service_prefix=10.96.0. service_bits=24
fi
export api_ip=${node_prefix}1 api_service_ip=${service_prefix}1

address_of_node() { echo "$node_prefix${1#node}"; }

# url_host ADDRESS
url_host() { [[ $1 == *:* ]] && echo "[$1]" || echo "$1"; }

# select_node NAME: `state` is the node's disk, which outlasts a crash.
select_node() {
  node_ip=$(address_of_node "$1")
  export NODE=$1 state=$cluster/$1 node_ip
  export lease_dir=$state/var/lib/cni/networks/pods
}
select_node "${NODE:-node1}"

# at NODE COMMAND...: runs a function as if that node were the selected one.
at() {
  local NODE state node_ip lease_dir
  select_node "$1"
  "${@:2}"
}

fail() {
  echo "   FAILED: $*" >&2
  exit 1
}

# await SECONDS WHAT COMMAND...: polls until the command succeeds. Shows its last output if not.
await() {
  local deadline=$((SECONDS + $1 * E2E_SLOWDOWN)) what=$2 output
  until output=$("${@:3}" 2>&1); do
    ((SECONDS < deadline)) || fail "timed out waiting for $what${output:+$'\n'$output}"
    sleep "$E2E_SLOWDOWN"
  done
}

# running_pid FILE: the file holds a pid and its start time, which guards against a pid that
# another process has been given since.
running_pid() {
  local pid started
  [[ -s $1 ]] && read -r pid started <"$1" &&
    [[ $(awk '$3 != "Z" {print $22}' "/proc/$pid/stat" 2>/dev/null) == "$started" ]] && echo "$pid"
}

has_exited() { ! running_pid "$1"; }

# kill_recorded FILE
kill_recorded() {
  local pid
  if pid=$(running_pid "$1"); then
    kill -KILL "$pid"
    await 120 "process $pid to die" has_exited "$1"
  fi
  rm -f "$1"
}
