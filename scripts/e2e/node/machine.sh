# shellcheck shell=bash
# The node as a machine: namespaces, cgroups, mounts and a pid 1.

: "${cluster:?}" "${state:?}" "${node_ip:?}"

clean_env=(env -i PATH="$E2E_DIR/bin:$E2E_DIR/env/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME="$state"
  E2E_DIR="$E2E_DIR" E2E_IPV6_ONLY="${E2E_IPV6_ONLY:-}" NODE="$NODE" KUBECONFIG="$cluster/kubeconfig")

# Sets init_pid.
is_on() { init_pid=$(running_pid "$state/init.pid"); }

# The node's cgroups are children of the caller's, so the caller's limits still apply.
make_cgroups() {
  local controller path parent child file
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    parent=/sys/fs/cgroup/${controller:-unified}${path%/}
    child=$parent/podlease-e2e-$$
    mkdir "$child"
    echo "$child" >>"$state/cgroups"
    if [[ $controller == cpuset ]]; then
      for file in cpuset.{cpus,mems}; do cat "$parent/$file" >"$child/$file"; done
    fi
  done </proc/self/cgroup
}

join_cgroups() {
  local cgroup
  while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$state/cgroups"
}

remove_cgroups() {
  [[ -e $state/cgroups ]] || return 0
  local cgroup
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || await 120 "the removal of $cgroup" find "$cgroup" -depth -type d -delete
  done <"$state/cgroups"
  rm "$state/cgroups"
}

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
  local controller dir
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  mount -t tmpfs cgroup /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    dir=${controller#name=}
    dir=/sys/fs/cgroup/${dir:-unified}
    mkdir "$dir"
    case $controller in
      '') mount -t cgroup2 cgroup2 "$dir" ;;
      name=*) mount -t cgroup -o "none,$controller" cgroup "$dir" ;;
      *) mount -t cgroup -o "$controller" cgroup "$dir" ;;
    esac
  done <<<"$(</proc/self/cgroup)"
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
