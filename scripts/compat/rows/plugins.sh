# shellcheck shell=bash
# The newest reference plugins, called as a runtime calls them.

# shellcheck source=scripts/compat/callers/container.sh
. scripts/compat/callers/container.sh

export peer=run
show same_results "The same results as with host-local, at specs 0.3.1 to 1.1.0"
show restart_heals "A leak heals for a caller that restarts in a container"

under() { echo "Reference plugins ${variant:?}"; }
get_peers() { get_plugins_of "$variant"; }

set_up() {
  use_plugins "$variant"
  bridge_config 1.1.0 >"${conf_dir:?}/10-pods.conf"
}

# config MAIN_PLUGIN VERSION: two addresses of each family, and a route with the keys of 1.1.0.
config() {
  jq -n --arg type "$1" --arg cniVersion "$2" '{$cniVersion, $type, name: "pods", master: "uplink",
    isGateway: true, ipam: {type: "host-local", resolvConf: "/run/resolv.conf",
      ranges: [[{subnet: "10.61.0.0/24", rangeEnd: "10.61.0.3"}], [{subnet: "fd61::/64", rangeEnd: "fd61::3"}]],
      routes: [{dst: "0.0.0.0/0"}, {dst: "10.62.0.0/16", mtu: 1400, advmss: 1360, priority: 7}]}}'
}

# Links are named at random. podlease has codes of its own where host-local has 999, and adds advice.
comparable() {
  jq -cS 'if .msg then {msg} else del(.interfaces[]? | .mac, .name) end'
}

# note WHAT COMMAND...: a line of the transcript. The answer stays in /run/answer.
note() {
  local status=0
  "${@:2}" >/run/answer || status=$?
  echo "$1: exit $status, $(comparable </run/answer), leases $(grep -r . "${leases:?}" | sort | tr '\r\n' '  ')"
}

# session MAIN_PLUGIN VERSION: prints all that a runtime and a pod can see.
session() {
  local config pod first
  echo "== $*"
  config=$(config "$1" "$2")
  for pod in a b c; do ip netns add "$pod"; done
  note ADD cni ADD a "$1" <<<"$config"
  first=$(jq --slurpfile result /run/answer '.prevResult = $result[0]' <<<"$config")
  ip -n a route
  note CHECK cni CHECK a "$1" <<<"$first"
  note "second ADD" cni ADD b "$1" <<<"$config"
  note "ADD on a full pool" cni ADD c "$1" <<<"$config"
  note "its DEL" cni DEL c "$1" <<<"$config"
  note STATUS cni_network STATUS "$1" <<<"$config"
  note GC cni_network GC "$1" <<<"$(jq '.["cni.dev/valid-attachments"] = []' <<<"$config")"
  note DEL cni DEL a "$1" <<<"$first"
  note "DEL again" cni DEL a "$1" <<<"$config"
  note "ADD after it" cni ADD c "$1" <<<"$config"
  for pod in b c; do cni DEL "$pod" "$1" <<<"$config"; done
  ip -all netns delete
  [[ $1 != bridge ]] || ip link delete cni0
  rm -r /var/lib/cni
}

transcript() {
  local version plugin
  for version in 0.3.1 0.4.0 1.0.0; do session bridge "$version"; done
  for plugin in bridge ptp macvlan; do session "$plugin" 1.1.0; done
}

same_results() {
  # Or each ADD would wait for IPv6's check for duplicates.
  echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
  ip link add uplink up type veth peer name switch
  ip link set switch up
  printf 'nameserver 10.96.0.10\nsearch cluster.local\n' >/run/resolv.conf
  transcript | tee /run/host-local.txt
  swap
  expect "the program that has host-local's name" "$("$bin_dir/host-local" --version | cut -d ' ' -f 1)" podlease
  transcript >/run/podlease.txt
  diff /run/{host-local,podlease}.txt || fail "podlease's results differ from host-local's"
  expect "the ADDs that were served" "$(grep -c 'ADD.*: exit 0' /run/podlease.txt)" 18
  expect "the ADDs that were refused" "$(grep -c 'no IP addresses available' /run/podlease.txt)" 6
}
