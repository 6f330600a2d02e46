# shellcheck shell=bash
# Gets the programs and makes the images that the scenarios need. Sourced by a script in scripts/,
# which it takes to the repository's root.

set -euo pipefail
shopt -s inherit_errexit
[[ -z ${E2E_IMAGE:-} ]] || E2E_IMAGE=$(realpath -e "$E2E_IMAGE")
[[ -z ${E2E_RELEASED_IMAGE:-} ]] || E2E_RELEASED_IMAGE=$(realpath -e "$E2E_RELEASED_IMAGE")
E2E_DIR=$(realpath -m "${E2E_DIR:-${TMPDIR:-/tmp}/podlease-e2e}")
export E2E_DIR
# Other Debian suites' packages are unpacked as for the compatibility run.
COMPAT_DIR=$E2E_DIR/debian
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/require.sh
. scripts/lib/require.sh
# shellcheck source=scripts/compat/debian.sh
. scripts/compat/debian.sh
# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh
# shellcheck source=scripts/e2e/images.sh
. scripts/e2e/images.sh

kubernetes=1.34.3
etcd=3.4.16
helm=${E2E_HELM:-4.2.0}
prometheus=2.34.0

# select_scenarios [NUMBER...]: sets `scenarios`.
select_scenarios() {
  local number
  mapfile -t scenarios < <(printf '%s\n' scripts/e2e/scenarios/*.sh | sort -V)
  (($# == 0)) || scenarios=()
  for number; do
    scenarios+=(scripts/e2e/scenarios/"$number"-*.sh)
    [[ -e ${scenarios[-1]} ]] || die "there is no scenario $number"
  done
}

check_settings() {
  local name
  [[ $EUID -eq 0 ]] || die "needs root"
  [[ $E2E_SLOWDOWN =~ ^[1-9][0-9]*$ ]] || die "E2E_SLOWDOWN must be a whole number, from 1"
  for name in $E2E_CURRENT_NODES; do
    [[ " ${all_nodes[*]} " == *" $name "* ]] || die "there is no node $name. They are: ${all_nodes[*]}"
  done
}

install_peers() {
  require containerd containerd
  require runc runc
  require /usr/lib/cni/ptp containernetworking-plugins
  require /usr/share/doc/busybox-static busybox-static
  require curl curl
  require git git
  require ip iproute2
  require iptables iptables
  require jq jq
  require openssl openssl
  require_conda "$E2E_DIR/env" bin/kubelet kubernetes-{server,node,client}="$kubernetes" etcd="$etcd"
  link_program helm kubernetes-helm "$helm"
  # Debian builds its Prometheus without Kubernetes' service discovery.
  link_program prometheus prometheus "$prometheus"
}

# link_program PROGRAM CONDA_PACKAGE VERSION: puts it on the nodes' PATH.
link_program() {
  require_conda "$E2E_DIR/$1-$3" "bin/$1" "$2=$3"
  mkdir -p "$E2E_DIR/bin"
  ln -sf "$E2E_DIR/$1-$3/bin/$1" "$E2E_DIR/bin"
}

# The plugins' dependencies are left out, since they would replace the libraries of the machine's iptables.
current_packages() {
  with_libraries "$1" containerd runc
  alone "$1" containernetworking-plugins
}

# Debian unstable moves on, and any later version will do.
unpack_current_peers() {
  local containerd plugins
  unpack current sid current_packages
  containerd=$(version_of current containerd)
  plugins=$(version_of current containernetworking-plugins)
  dpkg --compare-versions "$containerd" ge 2 || die "needs containerd 2, and got $containerd"
  dpkg --compare-versions "$plugins" ge 1.9 || die "needs the reference plugins 1.9, and got $plugins"
  echo "containerd $containerd and the reference plugins $plugins are on: $E2E_CURRENT_NODES"
}

# prepare [NUMBER...]
prepare() {
  select_scenarios "$@"
  check_settings
  claim_dir "$E2E_DIR" 'run|var/(lib|log)'
  install_peers
  [[ -z $E2E_CURRENT_NODES ]] || unpack_current_peers
  # An image that was given has no kubectl plugin in it.
  if [[ -z ${E2E_IMAGE:-} ]] || grep -qE 'asking\.sh|install_kubectl_plugin' "${scenarios[@]}"; then
    scripts/build.sh
  fi
  make_images
  if grep -q released.sh "${scenarios[@]}"; then make_released_image; fi
}
