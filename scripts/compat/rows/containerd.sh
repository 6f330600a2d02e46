# shellcheck shell=bash
# Debian's containerd, with its runc, and the reference plugins that know STATUS.

# shellcheck source=scripts/compat/callers/cri.sh
. scripts/compat/callers/cri.sh

export peer=run runs_containers=1
show_swap_and_leak
if [[ ${variant:?} == 1.* ]]; then
  spec=1.0.0
  show status_is_not_asked "A full pool leaves the node ready, as no STATUS is sent"
else
  spec=1.1.0
  show status_on_a_full_pool "STATUS on a full pool"
fi
show agent_frees_the_forgotten "The agent frees what the CRI does not list"

under() { echo "containerd $variant"; }

get_peers() {
  local -A suites=([1.7]=trixie [2.1]=sid)
  require_cgroups
  get_plugins_of 1.9
  get_idle_image
  require_conda "$COMPAT_DIR/peers/grpcurl" bin/grpcurl grpcurl=1.9.3
  unpack "${row:?}" "${suites[$variant]}" with_libraries containerd runc
  require_version "$row" containerd "$variant"
}

set_up() {
  use_peer "$row"
  use_plugins 1.9
  containerd --version | grep -F "$variant."
  configure .
  start_containerd
}

# configure JQ_FILTER
configure() {
  bridge_config "$spec" | jq "{cniVersion, name, plugins: [del(.cniVersion, .name) | $1]}" >/run/pods.conflist
  cp /run/pods.conflist "$conf_dir/10-pods.conflist"
}

expect_ready() { expect NetworkReady "$(network_ready | jq .status)" "$1"; }
has_loaded() { loaded_config | grep -F "$1"; }

fail_status_when_full() {
  configure '.ipam.statusWhenFull = "fail"'
  await 60 "containerd to load the config" has_loaded statusWhenFull
}

status_is_not_asked() {
  swap
  fail_status_when_full
  start_all live{1..5}
  expect_refused extra
  # A main plugin that notes each call, so that silence can be told from a STATUS that passed.
  mv "${bin_dir:?}/bridge"{,.real}
  # shellcheck disable=SC2016
  printf '#!/bin/sh\necho $CNI_COMMAND >>/run/calls; exec "$0.real"\n' >"$bin_dir/bridge"
  chmod +x "$bin_dir/bridge"
  expect_ready true
  stop live5
  expect "the calls that containerd made" "$(sort -u /run/calls)" DEL
}

status_on_a_full_pool() {
  start_all live{1..5}
  expect_refused extra
  expect_ready true
  swap
  expect_ready true
  saw "a full pool leaves the node ready, with host-local and after the swap"

  fail_status_when_full
  expect_ready false
  network_ready | grep -F "no IP addresses available"
  stop live5
  expect_ready true
  saw "with statusWhenFull, it is not ready until a pod stops"

  start_all lost
  expect_ready false
  lose lost
  expect_full
  expect_ready true
  saw "a pool that is full only because of a leak counts as ready"
}

is_free() { [[ ! -e ${leases:?}/$1 ]]; }

agent_frees_the_forgotten() {
  local kept forgotten listed
  start_all live{1..3} forgotten listed
  kept=$(leases_of live{1..3})
  forgotten=$(address_of forgotten)
  listed=$(address_of listed)
  lose forgotten
  destroy_namespace "$(netns_of listed)"
  swap
  expect_refused stuck
  saw "the plugin alone has no proof against host-local's leaks"

  podlease-agent --listen 127.0.0.1:9756 --runtime-endpoint "$socket" --pod-uid live1 --grace 1s &
  await 120 "the agent to free $forgotten" is_free "$forgotten"
  start_all heir
  expect "the new pod's address" "$(address_of heir)" "$forgotten"
  ! is_free "$listed" || fail "the agent freed the lease of a sandbox that containerd lists"
  expect "the live pods' leases" "$(leases_of live{1..3})" "$kept"
  saw "the agent freed $forgotten, and kept $listed, whose dead sandbox is still listed"
}
