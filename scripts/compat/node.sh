# shellcheck shell=bash
# A node for one check: private namespaces with no route out, and its own /etc, /opt, /run and
# /var/lib. Sourced from the repository's root.

# The end-to-end test's cgroups serve here too. They are kept track of in `state`.
E2E_DIR=${COMPAT_DIR:?}/node
# shellcheck source=scripts/e2e/common.sh
. scripts/e2e/common.sh
# shellcheck source=scripts/e2e/node/machine.sh
. scripts/e2e/node/machine.sh

# A row sets this if its runtime makes cgroups.
runs_containers=

remove_node() {
  remove_cgroups
  rm -rf "$state"
}

# on_new_node FUNCTION: runs the row's set_up and then the function, as the node's first process.
on_new_node() {
  remove_node
  mkdir -p "$state"/{etc/cni/net.d,opt/cni/bin,var/{lib,log,tmp}}
  services_log=$COMPAT_DIR/logs/${row:?}/$1.services.log
  trap 'find "$state/var/log" -name "*.log" -exec cp {} "$services_log" ";"; remove_node' EXIT
  [[ -z $runs_containers ]] || make_cgroups
  (
    [[ -z $runs_containers ]] || join_cgroups
    # shellcheck disable=SC2016
    exec timeout --foreground --signal KILL 900 \
      env -i PATH="$COMPAT_DIR/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME=/run COMPAT_DIR="$COMPAT_DIR" \
      unshare --mount --net --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
      bash -c '. scripts/compat/load.sh; load_row "$0"; boot_node; set_up; "$1"' "$row" "$1"
  )
}

# cover DIRECTORY [TREE]: what is written there stays in the node. The tree's files lie on top.
cover() {
  local scratch=/run/overlay$1
  mkdir -p "$scratch"/{upper,work}
  mount -t overlay -o "lowerdir=${2:+$2$1:}$1,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$1"
}

boot_node() {
  (($$ == 1)) || fail "this is for pid 1 only"
  local dir
  for dir in /run /dev/shm; do mount -t tmpfs -o mode=755 tmpfs "$dir"; done
  chmod 1777 /dev/shm "$state/var/tmp"
  for dir in /etc /opt; do cover "$dir"; done
  for dir in /etc/cni /opt/cni /var/{lib,log,tmp}; do
    mkdir -p "$dir"
    mount --bind "$state$dir" "$dir"
  done
  [[ -z $runs_containers ]] || mount_sys
  mount --make-rshared /
  ip link set lo up
}

# use_peer NAME: its programs and libraries appear in /usr, as if they were installed.
use_peer() {
  cover /usr "$COMPAT_DIR/peers/$1"
  hash -r
}

# use_plugins VERSION: the reference plugins, in the row's plugin directory.
use_plugins() {
  mkdir -p "${bin_dir:?}"
  cp "$COMPAT_DIR/peers/plugins-$1"/usr/lib*/cni/{bridge,firewall,host-local,loopback,macvlan,portmap,ptp,tuning} \
    "$bin_dir"
}
