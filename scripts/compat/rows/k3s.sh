# shellcheck shell=bash
# k3s's directories, its one program for all plugins, and what its upgrade does to their links.

data=/var/lib/rancher/k3s/data
bin_dir=$data/cni conf_dir=/var/lib/rancher/k3s/agent/etc/cni/net.d
# shellcheck source=scripts/compat/callers/flannel.sh
. scripts/compat/callers/flannel.sh

export peer=imitated
show_swap_and_leak
show rollback_after_an_upgrade "The rollback after an upgrade of k3s"

under() { echo k3s; }
get_peers() { get_plugins_of 1.9; }

# unpack_k3s RELEASE: k3s links each plugin to the new release, but leaves a file that is no link.
unpack_k3s() {
  local release=$data/$1 name
  bin_dir=$release/plugins use_plugins 1.9
  cp scripts/compat/stand-ins/flannel.sh "$release/plugins/flannel"
  mkdir -p "$release/bin" "$bin_dir"
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec "%s/plugins/${0##*/}"\n' "$release" >"$release/bin/cni"
  chmod +x "$release/bin/cni"
  ln -sfn "$release" "$data/current"
  for name in cni bridge firewall flannel host-local loopback portmap; do
    [[ $name == cni ]] || ln -s cni "$release/bin/$name"
    if [[ -L $bin_dir/$name || ! -e $bin_dir/$name ]]; then ln -sf "$release/bin/cni" "$bin_dir/$name"; fi
  done
}

set_up() {
  unpack_k3s old
  configure_flannel 1.0.0
}

rollback_after_an_upgrade() {
  swap
  unpack_k3s new
  rm -r "$data/old"
  start_all during
  served_by during podlease
  saw "podlease outlasts the upgrade"

  roll_back
  expect "host-local" "$(readlink -f "$bin_dir/host-local")" "$data/new/bin/cni"
  start_all after
  stop during
  expect_leases after
  saw "the new release's host-local serves after the rollback"
}
