# shellcheck shell=bash
# flannel's plugin. Its last release among the reference plugins is run, and today's is imitated.

# shellcheck source=scripts/compat/callers/flannel.sh
. scripts/compat/callers/flannel.sh

if [[ -n ${variant?} ]]; then
  peer=run plugins=$variant spec=0.3.1
else
  peer=imitated plugins=1.9 spec=1.0.0
fi
show_swap_and_leak
show saved_config_keeps_podlease "A pod started under the type podlease can still stop"

under() { echo "flannel's plugin${variant:+ $variant}"; }
get_peers() { get_plugins_of "$plugins"; }

set_up() {
  use_plugins "$plugins"
  if [[ $peer == run ]]; then
    cp "$COMPAT_DIR/peers/plugins-$plugins/usr/lib/cni/flannel" "${bin_dir:?}"
  else
    cp scripts/compat/stand-ins/flannel.sh "$bin_dir/flannel"
  fi
  configure_flannel "$spec"
}

saved_config_keeps_podlease() {
  podlease install
  configure_flannel "$spec" .
  start_all pod
  served_by pod podlease
  configure_flannel "$spec"
  ! podlease uninstall --purge || fail "podlease was purged, though the pod's DEL will call it"
  stop pod
  expect "the leases" "$(leased)" ""
  podlease uninstall --purge
  [[ ! -e $bin_dir/podlease ]] || fail "podlease was not purged"
}
