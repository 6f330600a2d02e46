# shellcheck shell=bash
# The calls of Multus's daemon: from a container, to two networks, with a cache of its own.

# shellcheck source=scripts/compat/callers/container.sh
. scripts/compat/callers/container.sh

export peer=imitated
show swap_and_rollback "The swap and the rollback, under running pods"
show restart_heals "A leak heals after its daemon restarts"
show second_network_heals "A leak heals on a second network"
show host_ports_go "A leaked pod's host port goes with its lease"

under() { echo Multus; }
get_peers() { get_plugins_of 1.9; }

set_up() {
  use_plugins 1.9
  bridge_config 1.0.0 >"${conf_dir:?}/10-pods.conf"
  like_multus
}

after_install() { like_multus; }

# A second network with one address. Its config is in the cluster, and in no file on the node.
storage() {
  interface=net1 cni "$1" "$2" macvlan <<<'{"cniVersion": "0.3.1", "name": "storage", "type": "macvlan",
    "master": "uplink", "ipam": {"type": "host-local", "subnet": "10.62.0.0/30"}}'
}

expect_storage_is_full() {
  [[ $(storage ADD "$1") == *"no IP addresses available"* ]] || fail "$1 was not refused on the second network"
  storage DEL "$1"
}

second_network_heals() {
  ip link add uplink up type veth peer name switch
  swap
  start_all first second
  storage ADD first
  like_multus
  expect_storage_is_full second
  lose first
  roll_back
  expect_storage_is_full second
  saw "podlease keeps a live pod's address, and host-local keeps a dead one's"
  swap
  storage ADD second
  ip -n second address show net1 | grep -F 10.62.0.2/30
}

# publish POD PORT: runs portmap after the pod's ADD, and caches the chain as libcni does.
publish() {
  local id list ports cache=/var/lib/cni/multus/results
  id=$(id_of "$1")
  list=$(jq '{cniVersion, name, plugins: [., {type: "portmap", capabilities: {portMappings: true}}]}' \
    "$conf_dir/10-pods.conf")
  ports="{\"portMappings\": [{\"hostPort\": $2, \"containerPort\": 80, \"protocol\": \"tcp\"}]}"
  jq --argjson ports "$ports" --slurpfile result "/run/$1.said" \
    '.plugins[1] + {cniVersion, name, runtimeConfig: $ports, prevResult: $result[0]}' <<<"$list" |
    cni ADD "$1" portmap >"/run/$1.chain"
  mkdir -p "$cache"
  jq --arg id "$id" --arg list "$list" --argjson ports "$ports" '{kind: "cniCacheV1", containerId: $id,
    config: ($list | @base64), ifName: "eth0", networkName: "pods", capabilityArgs: $ports, result: .}' \
    "/run/$1.chain" >"$cache/pods-$id-eth0"
}

published_ports() { iptables -t nat -S | sed -n 's/.*--dport \([0-9]*\) -j DNAT.*/\1/p' | sort | xargs; }

host_ports_go() {
  swap
  start_all live{1..4} lost
  publish live4 8004
  publish lost 8005
  lose lost
  like_multus
  expect "the ports after the leak" "$(published_ports)" "8004 8005"
  start_all heir
  expect_leases live{1..4} heir
  expect "the ports after it healed" "$(published_ports)" 8004
}
