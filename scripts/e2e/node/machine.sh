# shellcheck shell=bash
# The node as a machine: namespaces, cgroups, mounts and a pid 1.

: "${cluster:?}" "${state:?}" "${node_ip:?}"
# shellcheck source=scripts/e2e/node/cgroups.sh
. scripts/e2e/node/cgroups.sh

clean_env=(env -i PATH="$E2E_DIR/bin:$E2E_DIR/env/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME="$state"
  E2E_DIR="$E2E_DIR" E2E_IPV6_ONLY="${E2E_IPV6_ONLY:-}" E2E_SLOWDOWN="$E2E_SLOWDOWN"
  NODE="$NODE" KUBECONFIG="$cluster/kubeconfig")

# Sets init_pid.
is_on() { init_pid=$(running_pid "$state/init.pid"); }

# power_on INIT_COMMAND...
power_on() {
  ! is_on || fail "$NODE is up already"
  make_cgroups
  (
    join_cgroups
    exec "${clean_env[@]}" setsid unshare --mount --net --pid --uts --ipc --cgroup --fork \
      --propagation private "$@"
  ) >>"$state/var/log/init.log" 2>&1 </dev/null &
  await 30 "the node's namespaces" is_on
  delegate_cgroups
}

power_off() {
  # pid 1 takes every process in its namespace with it.
  kill_recorded "$state/init.pid"
  remove_cgroups
}

inside() (
  is_on || fail "$NODE is not up"
  join_cgroups
  exec nsenter --target "$init_pid" --mount --net --pid --uts --ipc --cgroup --wdns="$PWD" \
    "${clean_env[@]}" "$@"
)

mount_sys() {
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  mount_cgroups
}

# The manifests use the real paths, so the node has its own at the same places.
mount_disk() {
  local dir scratch
  mount -t tmpfs run /run
  # An overlay takes the mount points, which the machine may lack and must not be given.
  for dir in /etc /opt; do
    scratch=/run/overlay$dir
    mkdir -p "$scratch"/{upper,work}
    mount -t overlay -o "lowerdir=$dir,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$dir"
  done
  for dir in /etc/cni /opt/cni /var/lib /var/log; do
    mkdir -p "$dir"
    mount --bind "$state$dir" "$dir"
  done
  # A current node's programs and libraries lie on top, as if they were installed.
  [[ ! -e $state/usr ]] || mount -t overlay -o "lowerdir=$state/usr:/usr" overlay /usr
}

# The kubelet insists on values that would apply to the whole machine, so it is shown copies.
# Each boot also gets an id of its own.
mount_sysctls() {
  local setting copy
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
    "kernel/random/boot_id=$(</proc/sys/kernel/random/uuid)"; do
    copy=$(mktemp -p /run)
    echo "${setting#*=}" >"$copy"
    chmod 644 "$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

configure_network() {
  ip link set lo up
  ip address add "$node_ip/${node_bits:?}" dev eth0 ${E2E_IPV6_ONLY:+nodad}
  # A service address needs some route before kube-proxy's rules see the packet.
  ip ${E2E_IPV6_ONLY:+-6} route add default dev eth0
}

run_as_init() {
  (($$ == 1)) || fail "this is for pid 1 only"
  local stat
  # Still the machine's /proc, so this is the pid as seen from outside.
  read -r -a stat </proc/self/stat
  mount -t proc proc /proc
  mount_sys
  mount_disk
  mount_sysctls
  mount --make-rshared /
  hostname "$NODE"
  echo "${stat[0]} ${stat[21]}" >"$state/init.pid"
  # bash reaps orphans while it waits.
  while true; do
    sleep 3600 &
    wait $! || true
  done
}

# containerd_config SANDBOX_IMAGE BIN_DIR CONF_DIR
containerd_config() {
  cat <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$1"
  # Lowering the score needs CAP_SYS_RESOURCE, which a sandboxed machine may lack.
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$2"
    conf_dir = "$3"
EOF
}
