# shellcheck shell=bash
# CRI-O's calls: CHECK straight after each ADD, and STATUS and then GC when it starts.

# shellcheck source=scripts/compat/callers/direct.sh
. scripts/compat/callers/direct.sh

export peer=imitated
show_swap_and_leak
show restart_on_a_full_pool "STATUS and GC at a restart on a full pool"

under() { echo CRI-O; }
get_peers() { get_plugins_of 1.9; }

set_up() {
  use_plugins 1.9
  bridge_config 1.1.0 >"$conf_dir/10-pods.conf"
}

# CHECK and DEL are given the result of the ADD.
call() {
  local result=/run/$2.result
  if [[ $1 == ADD ]]; then
    cni ADD "$2" bridge <"$conf_dir/10-pods.conf" | tee "$result" && call CHECK "$2"
  else
    jq --slurpfile result "$result" 'if $result[0].ips then .prevResult = $result[0] else . end' \
      "$conf_dir/10-pods.conf" | cni "$1" "$2" bridge
  fi
}

# restart_crio POD...: it is not ready until STATUS passes. With no pod, its list for GC is null.
restart_crio() {
  local pod
  cni_network STATUS bridge <"$conf_dir/10-pods.conf" || return
  for pod; do id_of "$pod"; done | jq -R '{containerID: ., ifname: "eth0"}' |
    jq -s --slurpfile config "$conf_dir/10-pods.conf" 'if . == [] then null else . end
      | $config[0] + {"cni.dev/valid-attachments": ., "cni.dev/attachments": .}' | cni_network GC bridge
}

restart_on_a_full_pool() {
  swap
  restart_crio
  start_all live{1..5}
  restart_crio live{1..5}
  expect_leases live{1..5}
  saw "after the swap, a full pool does not keep CRI-O from starting"

  sed -i 's/"host-local"/"podlease"/' "$conf_dir/10-pods.conf"
  restart_crio live{1..5}
  saw "nor does it under the type podlease"

  sed -i 's/"podlease"/&, "statusWhenFull": "fail"/' "$conf_dir/10-pods.conf"
  ! restart_crio live{1..5} >/run/answer || fail "STATUS passed on a pool of live pods"
  expect "the code of STATUS" "$(jq .code /run/answer)" 50
  saw "with statusWhenFull it does"

  lose live5
  restart_crio live{1..4}
  expect_full
  start_all heir
  expect_leases live{1..4} heir
  saw "a leak does not; bridge does not pass the GC on, and the next ADD heals it"
}
